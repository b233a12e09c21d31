"""What a stage starts from: new weights, or an earlier stage's."""

from flax.traverse_util import flatten_dict, unflatten_dict

from ctd_jax.errors import UserError
from ctd_jax.functional.vectors import PyTree
from ctd_jax.training.loop import StageLoop
from ctd_jax.training.plan import Plan
from ctd_jax.training.selection import Selected
from ctd_jax.training.stage import member_stream
from ctd_jax.training.state import AgentState, AgentStates, shape_difference, take

Leaves = dict[tuple[str, ...], PyTree]  # By agent, collection and path within that.


def begin(plan: Plan, before: Selected | None = None) -> StageLoop:
    """Starts a stage from the outcome of the one `before`, if it has one. What it does not inherit is new."""
    pairs = []
    for member in range(max(plan.stage.members.sizes)):
        leaves = _inherited(plan, before.pair(member, member)) if before else {}
        if not before or has_new_weights(plan, before):
            leaves = _leaves(plan.new_agents(member_stream(plan.stage.weight_stream, member))) | leaves
        nested = unflatten_dict(leaves)
        pairs.append(AgentStates({name: AgentState.of(nested.get(name, {})) for name in plan.trainer.shapes}))
    if difference := shape_difference(take(pairs[0], 0), plan.trainer.shapes):
        stage = plan.stage
        raise UserError(f"The stage {stage.name} cannot start from {stage.start}: {difference}. Reset that part.")
    return StageLoop.start(plan, pairs, before.diverged if before else False)


def has_new_weights(plan: Plan, before: Selected) -> bool:
    return len(_inherited(plan, before.pair())) < len(_leaves(plan.trainer.shapes))


def _inherited(plan: Plan, pair: AgentStates) -> Leaves:
    """Returns those of an earlier stage's variables that a stage has too, and does not reset."""
    wanted, reset = _leaves(plan.trainer.shapes), set(plan.stage.reset)
    return {
        (agent, collection, layer, *rest): leaf
        for (agent, collection, layer, *rest), leaf in _leaves(pair).items()
        if (agent, collection, layer, *rest) in wanted and reset.isdisjoint((agent, f"{agent}/{layer}"))
    }


def _leaves(states: AgentStates) -> Leaves:
    return flatten_dict({name: state.variables for name, state in states.items()})
