"""Trajectory files as people, Windows and spreadsheets save them."""

import re

import pytest

from framewarp.datasets._trajectory import read_trajectory

pytestmark = pytest.mark.filterwarnings("error")

TITLE, HEADER = "db traj id : 2530\n", "frame,reward,score,terminal, action\n"
CLEAN = TITLE + HEADER + "0,0, 0, False, 3\n1,1500, 1500, False, 17\n2,-1, 1499, True, 0\n"


def read(tmp_path, text):
    path = tmp_path / "5.txt"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_trajectory(path)


SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "bom-no-title": "\ufeff" + CLEAN.removeprefix(TITLE),
    "long-title": '"Score and reward, by frame\n2017-05-31\n\n' + CLEAN,
    "latin-1-title": ("Partie de José\n" + CLEAN).encode("latin-1"),
    "empty-rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "spaces": CLEAN.replace(",", " ,  ").replace("\n", " \n "),
    "upper-case": CLEAN.upper(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned-by-spaces": CLEAN.replace(",", "  "),
    "quoted": re.sub(r"[\w-]+", r'"\g<0>"', CLEAN),
    "trailing-delimiters": CLEAN.replace("\n", ",,\n"),
    "no-last-newline": CLEAN.rstrip(),
    "decimal-commas": "reward;action\n0,0;3,0\n1500,00;17,0\n-1,0;0,0\n",
    "stray-quote": 'reward,action,note\n0,3,"good start\n1500,17,\n-1,0,\n',
    "pandas-index": ",action,frame,reward\n0,3.0,0,0.0\n1,17.0,1,1.5e3\n2,0.0,2,-1.0\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_read_alike(tmp_path, spelling):
    trajectory = read(tmp_path, SPELLINGS[spelling])
    assert trajectory.rewards.tolist() == [0, 1500, -1]
    assert trajectory.actions.tolist() == [3, 17, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(" 17", " 18"), ", line 4: unknown action 18"),
        (CLEAN.replace(" 17", " -1").replace("\n", "\r\n\r\n"), ", line 7: unknown action -1"),
        (CLEAN.replace(" 17", " 1.5"), ", line 4: unknown action 1.5"),
        (CLEAN.replace(" 17", " FIRE"), ", line 4: action must be a number, got 'FIRE'"),
        (CLEAN.replace("1,1500", "1,nan"), ", line 4: reward must be a number"),
        (CLEAN.replace("1,1500", "1,"), ", line 4: reward must be a number, got ''"),
        (CLEAN.replace("1,1500", "1,1.500"), ", line 4: reward '1.500' could be thousands"),
        (CLEAN.replace("1,1500", "1,1,500"), ", line 4: the row has 6 cells"),
        (CLEAN.replace("0, False, 3", '0, "False, 3'), ", line 3: the row has 4 cells"),
        (CLEAN.removesuffix(", 0\n"), ", line 5: the row has 4 cells"),
        (CLEAN.replace("\n2,", "\n0,"), ", line 5: frame 0 follows frame 1"),
        (CLEAN.replace(", action", ""), ", line 2: the column 'action' is missing"),
        (CLEAN.replace("score", "Reward"), ", line 2: the column 'reward' is there twice"),
        (CLEAN.replace(HEADER, ""), ": no line names the columns"),
        ("", ": no line names the columns"),
        (CLEAN.encode("utf-16"), ": no line names the columns.*not UTF-16"),
    ],
    ids=lambda value: "" if "line" not in str(value) else value,
)
def test_faults_name_the_file_and_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"5\.txt{message}"):
        read(tmp_path, text)


def test_a_lost_row_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match=r"5\.txt, line 5: frame 3 follows frame 1"):
        read(tmp_path, CLEAN.replace("\n2,", "\n3,"))


def test_a_header_alone_is_an_empty_trajectory(tmp_path):
    assert read(tmp_path, TITLE + HEADER).actions.tolist() == []
