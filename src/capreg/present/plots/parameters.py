"""The parameters that plots share, described once for their docstrings."""

from inspect import cleandoc
from textwrap import fill

from capreg.options import Function

_PARAMETERS = {
    "fit : Fit or SavedModel": "The result of `capreg.fit` or `capreg.load`.",
    'component : str or int, default "C1"': "The name or the number of the component.",
    "weights : bool, default False": "Whether to show the direction's weights in place of the "
    "pattern. A region may have a weight only to cancel noise.",
    "stability : DataFrame, optional": "The table from `fit.stability()`.",
    "significant : bool, default False": "Whether to show only the regions whose `p_fwe` in "
    "`stability` is at most 0.05.",
    "term : str, optional": "A tested term, or a name in `fit.contrasts`. The default is the one "
    "with the clearest effect on a component. A continuous term is shown for a round step.",
    "components : str, int or list, optional": "The components whose implied change is drawn. "
    "The default is those that passed the test, or all of them if none did.",
    "overall : bool, default False": "Whether to draw the change from a regression of every "
    "correlation, in place of the change that the components imply.",
    'width : "one-column", "two-column" or float, optional': "The width of a new figure. The "
    "names stand for 3.5 and 7.2 inches, and a number is in inches.",
    "held_out : bool, optional": "Whether each subject is scored along a direction that was found "
    "without that subject. In-sample scores flatter the fit, so the default is True unless the fit "
    "has no permutations or too few subjects.",
    "ax : Axes, optional": "The axes to draw on. The default is a new figure.",
}
_RETURNS = "Returns\n-------\nAxes\n    The axes that were drawn on."


def documented(function: Function) -> Function:
    """Replace `{ax}`, `{returns}` and the like in a docstring with their descriptions."""
    text = cleandoc(function.__doc__ or "").replace("{returns}", _RETURNS)
    for head, body in _PARAMETERS.items():
        entry = f"{head}\n{fill(body, 96, initial_indent='    ', subsequent_indent='    ')}"
        text = text.replace(f"{{{head.split()[0]}}}", entry)
    function.__doc__ = text
    return function
