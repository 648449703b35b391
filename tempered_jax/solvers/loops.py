"""Repeating until done: on the host in an eager call, and differentiably under a trace."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import PyTree

from .._precision import is_eager

_KEPT_STATES = 12

type Leaves = list[Any]


def while_loop(is_going: Callable[[Any], Any], step: Callable[[Any], Any], state: PyTree) -> PyTree:
    """`lax.while_loop` with a reverse derivative, which holds the number of steps fixed."""
    if is_eager():
        while is_going(state):
            state = step(state)
        return state
    step = jax.jit(step)  # so that it is traced once
    state = jax.tree.map(_cast, state, jax.eval_shape(step, state))
    test, test_constants = _without_closure(is_going, state)
    body, constants = _without_closure(step, state)

    def counted(test_constants: Leaves, constants: Leaves, start: Leaves) -> tuple[Any, Leaves]:
        return jax.lax.while_loop(
            lambda carry: test(test_constants, carry[1])[0],
            lambda carry: (carry[0] + 1, body(constants, carry[1])),
            (jnp.int32(0), start),
        )

    def forward(*arguments: Any) -> tuple[Leaves, Any]:
        values = jax.tree.map(lambda leaf: leaf.value, arguments)
        varied = {i: leaf.value for i, leaf in enumerate(arguments[1]) if leaf.perturbed}
        count, end = counted(*values)
        return end, (count, *values[1:], _inexact(varied))

    loop = jax.custom_vjp(lambda *arguments: counted(*arguments)[1])
    loop.defvjp(forward, lambda saved, ends: _reverse(body, saved, ends), symbolic_zeros=True)
    leaves, structure = jax.tree.flatten(state)
    return jax.tree.unflatten(structure, loop(test_constants, constants, leaves))


def _reverse(body: Callable[..., Leaves], saved: Any, ends: Leaves) -> tuple[None, Leaves, Leaves]:
    """Undo the steps from last to first. A stack keeps a few states, and the others are redone.

    Each kept state halves the gap to the next, so T steps cost about T log₂(T) / 2 more.
    """
    count, constants, start, varied = saved

    def push(wanted: Any, top: Any, times: Any, stack: Leaves) -> tuple[Any, Any, Leaves]:
        gap = wanted - times[top]
        steps = jnp.where(top < _KEPT_STATES - 2, (gap + 1) // 2, gap)
        state = [kept[top] for kept in stack]
        state = jax.lax.fori_loop(jnp.int32(0), steps, lambda _, now: body(constants, now), state)
        stack = [kept.at[top + 1].set(leaf) for kept, leaf in zip(stack, state, strict=True)]
        return top + 1, times.at[top + 1].set(times[top] + steps), stack

    def undo(done: Any, carry: Any) -> Any:
        (top, times, stack), totals, cotangents = carry
        wanted = count - 1 - done
        top, times, stack = jax.lax.while_loop(
            lambda kept: kept[1][kept[0]] < wanted,
            lambda kept: push(wanted, *kept),
            (top, times, stack),
        )
        state = [kept[top] for kept in stack]

        def step(varied: Any, moving: Any) -> Any:
            end = body(_replaced(constants, varied), _replaced(state, moving))
            return {i: end[i] for i in moving}

        own, cotangents = jax.vjp(step, varied, {i: state[i] for i in cotangents})[1](cotangents)
        return (top - 1, times, stack), jax.tree.map(jnp.add, totals, own), cotangents

    stack = [jnp.broadcast_to(leaf, (_KEPT_STATES, *jnp.shape(leaf))) for leaf in start]
    cotangents = {
        i: jnp.zeros_like(leaf) if isinstance(ends[i], SymbolicZero) else ends[i]
        for i, leaf in _inexact(dict(enumerate(start))).items()
    }
    kept = jnp.int32(0), jnp.zeros(_KEPT_STATES, jnp.int32), stack
    carry = kept, jax.tree.map(jnp.zeros_like, varied), cotangents
    _, totals, cotangents = jax.lax.fori_loop(jnp.int32(0), count, undo, carry)
    by_constant = _replaced([None] * len(constants), totals)
    return None, by_constant, _replaced([None] * len(start), cotangents)


def _without_closure(function: Callable[[Any], Any], state: PyTree) -> tuple[Any, Leaves]:
    """`custom_vjp` must be handed whatever a function closes over."""
    traced = jax.make_jaxpr(function)(state)
    jaxpr = traced.jaxpr
    return lambda constants, now: jax.core.eval_jaxpr(jaxpr, constants, *now), list(traced.consts)


def _cast(leaf: Any, like: jax.ShapeDtypeStruct) -> Any:
    """A state may start as a Python number."""
    return leaf if jax.typeof(leaf).dtype == like.dtype else jnp.asarray(leaf, like.dtype)


def _inexact(leaves: dict[int, Any]) -> dict[int, Any]:
    return {i: x for i, x in leaves.items() if jnp.issubdtype(jax.typeof(x).dtype, jnp.inexact)}


def _replaced(leaves: Leaves, changes: dict[int, Any]) -> Leaves:
    return [changes.get(i, leaf) for i, leaf in enumerate(leaves)]
