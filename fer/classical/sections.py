"""Keeping the states of a model's parts in one flat state."""

from fer.core.method import State


def nested(name: str, state: State) -> State:
    return {f"{name}.{key}": value for key, value in state.items()}


def section(name: str, state: State) -> State:
    """Undo `nested`."""
    prefix = f"{name}."
    return {key[len(prefix) :]: value for key, value in state.items() if key.startswith(prefix)}
