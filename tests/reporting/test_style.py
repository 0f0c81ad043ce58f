import io

import matplotlib as mpl

from bayesrl.reporting.figures import style


@style.styled
def drawn():
    figure, panels = style.panels(3, 2, 1.5)
    style.name_rows(panels[0], ["a rather long name for a row", "b"])
    style.legend(figure, style.looks(["delta", "decay"]))
    return figure


def test_the_svg_is_what_savefig_writes_and_the_figure_is_left_as_it_was():
    figure, expected = drawn(), io.StringIO()
    with mpl.rc_context(style._STYLE | {"svg.fonttype": "none", "svg.hashsalt": "bayesrl"}):
        drawn().savefig(expected, format="svg", metadata={"Date": None})
    before = figure.canvas, figure.dpi
    assert style.to_svg(figure) == expected.getvalue()
    assert (figure.canvas, figure.dpi) == before


def test_shortened_labels_keep_what_tells_them_apart():
    paths = ["images/stim_A.png", "images/stim_B.png", "left"]
    assert list(style.short_names(paths).values()) == ["…A…", "…B…", "left"]
    close = [f"{start}_very_long_shared_middle_part_{end}" for start, end in ("ax", "ay", "bx")]
    assert len(set(style.short_names(close).values())) == 3
    title = "images/stim_A.png over images/stim_B.png"
    assert title.startswith(style.label(title, 22, lines=1).rstrip("…"))
