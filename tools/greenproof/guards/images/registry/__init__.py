"""Asking registries about images, for `images pin` and `images verify`. `check` never imports this."""


class RegistryError(Exception):
    """Why one question has no answer. The message is ours alone, so it cannot hold a credential."""
