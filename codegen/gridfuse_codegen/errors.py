"""The one exception that users are meant to see."""


class GridfuseError(ValueError):
    """Bad input or a failed step. The message names the file, the place and the cause."""


def missing_extra(needs: str, extra: str, otherwise: str = "") -> GridfuseError:
    """`needs` is as in "training needs PyTorch". The command comes last, to be copied."""
    from .extras import install_command

    return GridfuseError(f"{needs}; {otherwise}install the extra gridfuse[{extra}] with: {install_command(extra)}")
