"""The first guess at isotropic position, for any body and target."""

from hnr.bodies.base import Body
from hnr.checks import Array
from hnr.frame import Frame
from hnr.rounding.guess import closed_form_guess
from hnr.targets import Target


def first_guess(body: Body, target: Target, hint: Array | None = None) -> Frame:
    """Return a roughly isotropic frame, at whose origin the target's density is positive.

    `hint` holds the user's starting points, as rows.
    """
    return closed_form_guess(body, target)
