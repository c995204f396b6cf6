import csv
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[2] / "samples"
# Stands in for Docker: notes its options, and runs the stage here.
ENGINE = '#!/bin/bash\necho "$@" >> ../calls\nwhile [ "$1" != pinna ]; do shift; done\nexec "$@"\n'


def test_the_demo(shell):
    assert "template,hausdorff" in shell(f"EARS=50 SIZE=16 EPOCHS=1 {SAMPLES}/demo.sh")
    assert (shell.folder / "demo/results.png").exists()


def test_the_study_resumes_and_its_errors_are_listened_to(shell):
    line = f"EARS=20 SIZE=32 EPOCHS=1 {SAMPLES}/paper.sh"
    table = shell(line)
    assert "swin-xt" in table and "independent" in table and len(list(shell.folder.glob("paper/*.png"))) == 3
    shell.refuses(line.replace("20", "21"), "was started with EARS=20")
    (shell.folder / "paper/swin-xt.csv").unlink()
    again = shell.run(line)
    assert again.stdout == table and "pinna train" not in again.stderr

    rows = {
        row["answer"]: row
        for row in csv.DictReader(
            shell(f"EARS=1 HIGHEST=1600 {SAMPLES}/audible.sh paper --metric l2 --instances 1").splitlines()
        )
    }
    assert len(rows) == 6 and 0 < float(rows["floor: remeshed"]["lsd"]) < float(rows["template"]["lsd"])


@pytest.mark.usefixtures("blend")
def test_the_containers_pipeline(shell):
    (shell.folder / "docker").write_text(ENGINE)
    table = shell(f"chmod +x docker; ENGINE=$PWD/docker {SAMPLES}/container.sh")
    refined = next(row for row in csv.DictReader(table.splitlines()) if "refined" in row["group"])
    assert float(refined["mean"]) < 0.02 and "--user" in (shell.folder / "calls").read_text()
