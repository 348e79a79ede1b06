import zipfile

import pytest

from fer.core.errors import UserError
from fer.datasets.catalog import read, read_long_videos


@pytest.fixture
def table(tmp_path):
    def read_columns(columns, **options):
        """Read 60 rows, whose further cells are functions of the row's number."""
        lines = [",".join(["path", "label", *columns])]
        for n in range(60):
            cells = (str(cell(n)) for cell in columns.values())
            lines.append(",".join([f"{n}.png", "abcdef"[n % 6], *cells]))
        (tmp_path / "t.csv").write_text("\n".join(lines))
        return read("table", [tmp_path / "t.csv"], need_files=False, **options)

    return read_columns


def person(number):
    return number // 6


@pytest.mark.parametrize(
    "header", ["actor", "Speaker", "subj", "identity", "participant_no", "SubjectName"]
)
def test_the_usual_names_are_known(table, header):
    assert len(set(table({header: person}).people)) == 10


@pytest.mark.parametrize("header", ["who", "model", "pid", "Proband Nr."])
def test_a_column_that_could_be_the_subject_stops_until_the_user_says(table, header):
    with pytest.raises(UserError, match=rf"(?s)'{header}' \(10 values\).*--subject none"):
        table({header: person})
    assert len(set(table({header: person}, subject=header.upper()).people)) == 10
    assert not table({header: person}, subject="none").has_subjects


def test_other_columns_stop_nobody(table):
    columns = {
        **{"age": lambda n: n % 9, "Race": lambda n: n % 7, "head_pose": lambda n: n % 5},
        **{"site": lambda n: n % 3, "id": lambda n: n, "blur": lambda n: n % 10 / 4},
        **{"code": lambda n: n % 6, "todo": lambda n: "" if n > 20 else n % 7},
    }
    assert not table(columns).has_subjects
    assert table({"subject": person, "session": lambda n: n % 8}).has_subjects


def test_the_choice_overrides_the_usual_names(table, tmp_path):
    columns = {"subject": lambda n: n % 2, "family": person}
    assert len(set(table(columns, subject="family").people)) == 10
    assert not table(columns, subject="none").has_subjects
    assert not table({"subject age": person}, subject="none").has_subjects
    with pytest.raises(UserError, match="no column named famliy"):
        table(columns, subject="famliy")
    with pytest.raises(UserError, match="--subject names a column"):
        read("folder", [tmp_path], subject="family")


def test_the_videos_of_an_interval_table_count_once(tmp_path):
    def read_people(who, **options):
        rows = (f"{n // 3}.mp4,{10 * n},{10 * n + 5},micro,{who(n // 3)}" for n in range(36))
        (tmp_path / "t.csv").write_text("\n".join(["path,onset,offset,kind,who", *rows]))
        corpus = read_long_videos("table", [tmp_path / "t.csv"], need_files=False, **options)
        return {video.subject for video in corpus.videos}

    assert read_people(lambda video: video) == {""}
    with pytest.raises(UserError, match="--subject who"):
        read_people(lambda video: video // 2)
    assert len(read_people(lambda video: video // 2, subject="who")) == 6


def test_fairface_is_not_stopped(real_data, tmp_path):
    with zipfile.ZipFile(real_data / "faces/fairface.zip") as archive:
        (tmp_path / "t.csv").write_bytes(archive.read("labels.csv").replace(b"gender", b"label"))
    assert len(read("table", [tmp_path / "t.csv"], need_files=False)) == 14000
