// For each image, 1 + width + height values a channel: the maximum, each column's mean and each row's.
#pragma once

#include "table.h"

namespace ctd {

inline Index SummarySize(const Maps& maps) { return (1 + maps.width + maps.height) * maps.channels; }

struct Summary {
  Activated in;
  float* out;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Activated a = in;
    const Maps maps = a.maps;
    const float down = 1.f / maps.height, across = 1.f / maps.width;
    for (Index n = 0; n < maps.count; ++n) {
      float *peak = out + n * SummarySize(maps), *columns = peak + maps.channels, *rows = columns + maps.row();
      std::fill_n(columns, maps.row(), 0.f);
      for (Index c = 0; c < maps.channels; c += kLanes) {
        const Strip<kLanes> strip = a.StripAt<kLanes>(c);
        const Place* place = a.PlacesOf(n);
        Vector<kLanes> largest = {}, total = {};
        for (Index y = 0; y < maps.height; ++y) {
          Vector<kLanes> sum = {};
          for (Index x = 0; x < maps.width; ++x) {
            const Vector<kLanes> value = Relu(strip[*place++]);
            largest = largest > value ? largest : value;
            sum += value;
            At<kLanes>(columns + x * maps.channels + c) += down * value;
          }
          At<kLanes>(rows + y * maps.channels + c) = across * sum;
          total += sum;
        }
        At<kLanes>(peak + c) = total == total ? largest : total;  // Passes NaN on.
      }
    }
  }
};

// Places that tie for the maximum share its gradient.
struct SummaryGradient {
  Activated in;
  const float* by_out;
  float *by_rows, *by_gain, *by_shift;

  template <int kLanes>
  CTD_INLINE void Run() const {
    const Activated a = in;
    const Maps maps = a.maps;
    const float down = 1.f / maps.height, across = 1.f / maps.width;
    const Vector<kLanes> zero = {};
    Floats scratch(maps.pixels() * kLanes);
    Vector<kLanes>* values = &At<kLanes>(+scratch);
    ActivationGradient<kLanes> gradient(a, by_rows, by_gain, by_shift);
    gradient.Start();
    for (Index n = 0; n < maps.count; ++n) {
      const float *by_peak = by_out + n * SummarySize(maps), *by_columns = by_peak + maps.channels;
      const Place* places = a.PlacesOf(n);
      gradient.Open(n, 1);
      for (Index c = 0; c < maps.channels; c += kLanes) {
        const Strip<kLanes> strip = a.StripAt<kLanes>(c);
        auto sink = gradient.SinkAt(c);
        Vector<kLanes> largest = {}, ties = {};
        for (Index i = 0; i < maps.pixels(); ++i) {
          values[i] = Relu(strip[places[i]]);
          largest = largest > values[i] ? largest : values[i];
        }
        for (Index i = 0; i < maps.pixels(); ++i) ties += values[i] == largest ? zero + 1 : zero;
        const Vector<kLanes> share = At<kLanes>(by_peak + c) / ties;
        for (Index y = 0, i = 0; y < maps.height; ++y) {
          const Vector<kLanes> by_row = across * At<kLanes>(by_columns + maps.row() + y * maps.channels + c);
          for (Index x = 0; x < maps.width; ++x, ++i)
            sink.Add(places[i], (values[i] == largest ? share : zero) + by_row +
                                    down * At<kLanes>(by_columns + x * maps.channels + c));
        }
        sink.Flush();
      }
      gradient.Close();
    }
    gradient.Finish();
  }
};

}  // namespace ctd
