from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_weakstil.errors import TableError
from napari_weakstil.training.tables.given_folds import read_folds
from napari_weakstil.training.tables.labels import Columns, read_labels
from napari_weakstil.training.tables.percents import Scale

FILES = [Path(f"Case {number}.v2.svs") for number in range(6)]
PERCENTS = [5, 12.5, 20, 0, 70, 1]


def read(tmp_path, text, files=FILES, scale=None, **columns):
    (tmp_path / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_labels(tmp_path / "labels.csv", files, Columns(**columns), scale)


def scored(cells):
    return "slide,stil\n" + "\n".join(f"{f},{c}" for f, c in zip(FILES, cells, strict=False))


@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["{:g}", "{:g}%", "{:.1f} %", "fraction"]),
    st.sampled_from(["", "\ufeff", "TIL study, 2024\n\n", "sep=;\n"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(
        [
            str.upper,
            lambda name: name.lower().replace(" ", "\xa0"),
            lambda name: name.removesuffix(".svs"),
            "C:\\x\\{}".format,
        ]
    ),
    st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path, separator, number, title, newline, spelled, decimal_comma
):
    rows = [["Patient ", " sTIL", "SLIDE"]]
    for index, (file, percent) in enumerate(zip(FILES, PERCENTS, strict=True)):
        score = f"{percent / 100:g}" if number == "fraction" else number.format(percent)
        score = '"' + score.replace(".", ",") + '"' if decimal_comma else score
        rows.append([f"p{index // 2}", score, spelled(file.name)])
    labels, left_out = read(tmp_path, title + newline.join(map(separator.join, [*rows, [""] * 3])))
    assert [(each.path, each.stil_percent) for each in labels] == list(
        zip(FILES, PERCENTS, strict=True)
    )
    assert ([each.patient for each in labels], left_out) == (
        ["P0", "P0", "P1", "P1", "P2", "P2"],
        [],
    )


@pytest.mark.parametrize(
    ("number_format", "divisor"), [("0.0%", 100), ('0.0"%"', 1), ("General", 1)]
)
def test_a_workbook_is_read_as_it_is_shown(tmp_path, number_format, divisor):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("Scores")
    sheet.append(["Reader 1"])
    sheet.append([None, "Slide", "sTIL (%)"])
    for number, percent in enumerate(PERCENTS):
        sheet.append([None, 1000 + number, percent / divisor])
        sheet.cell(sheet.max_row, 3).number_format = number_format
    book.save(tmp_path / "labels.xlsx")
    files = [Path(f"{1000 + number}.ndpi") for number in range(6)]
    labels, _ = read_labels(tmp_path / "labels.xlsx", files, Columns())
    assert [each.stil_percent for each in labels] == PERCENTS


@pytest.mark.parametrize("cells", [[1, 0, 1, 1, 0, 1], [0.2, 0.5], ["20%", 0.2], [20, 30, 5, 0.2]])
def test_an_ambiguous_scale_is_asked_for(tmp_path, cells):
    with pytest.raises(TableError, match="--scale"):
        read(tmp_path, scored(cells))
    as_percent, as_fraction = (read(tmp_path, scored(cells), scale=each)[0] for each in Scale)
    assert as_fraction[-1].stil_percent == pytest.approx(100 * as_percent[-1].stil_percent)


def test_no_row_or_file_is_dropped_in_silence(tmp_path):
    rows = [
        "Case 0.v2,a,10", "case 0.v2.svs,a,10", "Case 1.v2,b,10", "Case 1.v2,b,30",
        "Case 2.v2,c,5-10", "Case 3.v2,d,12,5", "Case 4.v2,,40", "nowhere,e,3", "Case 0.v2,a,140",
    ]  # fmt: skip
    labels, left_out = read(tmp_path, "\n".join(["slide,patient,stil", *rows]))
    assert [each.path for each in labels] == FILES[:1]
    for words in (
        "row 3: it repeats row 2",
        "rows 4, 5: they disagree",
        "row 6: '5-10'",
        "row 7: it has more",
        "row 8: 'Case 4.v2' has no patient",
        "row 9: no file",
        "row 10: '140'",
        "5.v2.svs has no row",
    ):
        assert sum(words in sentence for sentence in left_out) == 1
    assert len(left_out) == 8


def test_a_barcode_takes_its_patients_diagnostic_tumor_slides(tmp_path):
    names = "A0SB-01Z-00-DX1.AB12", "A0SB-01Z-00-DX2.C", "A0SB-01A-01-TS1.D", "A0SH-11A-01-TS1.E"
    files = [Path(f"TCGA-A1-{name}.svs") for name in names]
    labels, left_out = read(tmp_path, "patient;stil\ntcga.a1.a0sb;20\nTCGA-A1-A0SH;5", files)
    assert [(each.path, each.patient) for each in labels] == [
        (f, "TCGA-A1-A0SB") for f in files[:2]
    ]
    assert len(left_out) == 3


def test_the_public_labels_and_folds(data):
    table = data / "tcga-stil/tcga_bc_tils.csv"
    barcodes = [line.split(",")[1] for line in table.read_text().splitlines()[1:]]
    files = [Path(f"{barcode}-01Z-00-DX1.0.svs") for barcode in barcodes]
    columns = Columns(patient="T-number", stil="tils_score")
    labels, left_out = read_labels(table, files, columns)
    assert (len(labels), left_out, labels[0].stil_percent) == (342, [], 5)
    folds, kept, _ = read_folds(data / "tcga-stil/tcga_bc_folds.csv", labels, columns)
    assert (len(folds), sum(len(fold.test) for fold in folds)) == (5, len(kept))


def test_folds_that_split_a_patient_are_refused(tmp_path):
    rows = [f"{file},p{index // 2},{10 + index},{index % 3}" for index, file in enumerate(FILES)]
    labels, _ = read(tmp_path, "\n".join(["slide,patient,stil,fold", *rows]))
    with pytest.raises(TableError, match=r"patient P\d in two places"):
        read_folds(tmp_path / "labels.csv", labels, Columns())


def test_a_table_past_the_limits_is_refused(tmp_path):
    with pytest.raises(TableError, match="100,000 rows"):
        read(tmp_path, "slide,stil\n" + "a,1\n" * 100_001)


@settings(max_examples=400)
@given(st.sampled_from([".csv", ".xlsx"]), st.data())
def test_a_mutated_table_gives_scores_or_a_sentence(tmp_path, suffix, data):
    path = tmp_path / f"clean{suffix}"
    if not path.exists():
        book = openpyxl.Workbook()
        for line in scored(PERCENTS).splitlines():
            book.active.append(line.split(","))
        book.save(path) if suffix == ".xlsx" else path.write_text(scored(PERCENTS))
    content = bytearray(path.read_bytes())
    pieces = st.binary(max_size=3) | st.sampled_from(
        [b'"', b"\n", b"e99", b"nan", b"%", b";", b"-"]
    )
    for at, piece in data.draw(st.lists(st.tuples(st.floats(0, 1), pieces), max_size=4)):
        content[int(at * len(content)) : int(at * len(content)) + 1] = piece
    (tmp_path / f"labels{suffix}").write_bytes(content)
    with suppress(TableError):
        labels, left_out = read_labels(tmp_path / f"labels{suffix}", FILES, Columns())
        assert all(0 <= each.stil_percent <= 100 for each in labels)
        assert len(labels) + len(left_out) >= len(FILES)


def test_a_patient_is_one_however_a_spreadsheet_wrote_the_number(tmp_path):
    rows = [
        f"{file},{who},10"
        for file, who in zip(FILES, ["5", "005", "5.0", "50", "NA"], strict=False)
    ]
    labels, left_out = read(tmp_path, "\n".join(["Slide ID,Patient_ID,stil", *rows]))
    assert [each.patient for each in labels] == ["5", "5", "5", "50"]
    assert "has no patient" in left_out[0]


def test_an_unclosed_quote_is_named_but_a_comment_may_span_lines(tmp_path):
    text = 'slide,stil,note\nCase 0.v2,5,"dense,\nat the top"\nCase 1.v2,7,{}\nCase 2.v2,9,\n'
    assert len(read(tmp_path, text.format("fine"))[0]) == 3
    with pytest.raises(TableError, match="row 3: a quote"):
        read(tmp_path, text.format('"see'))
