"""The example plugin, on the path with the metadata that setuptools builds for it."""

import shutil
import subprocess
import sys

import pytest
import sqlalchemy as sa

from promdif.infra.warehouse import Warehouse


@pytest.fixture
def plugin_directory(request, tmp_path):
    directory = shutil.copytree(request.config.rootpath / "examples/plugin", tmp_path / "plugin")
    build = [sys.executable, "-c", "import setuptools; setuptools.setup()", "egg_info"]
    subprocess.run(build, cwd=directory, check=True, capture_output=True)
    return directory


def edit_plugin(directory, old, new):
    module = directory / "promdif_item_means/__init__.py"
    module.write_text(module.read_text().replace(old, new))


def fetch_rows(url, query):
    with Warehouse.open(url).database.connect() as connection:
        return connection.execute(sa.text(query)).all()


@pytest.mark.slow
def test_its_table_reaches_the_warehouse_and_outlives_it(
    workspace, warehouse_url, plugin_directory
):
    Warehouse.open(warehouse_url, create=True)
    env = {"PYTHONPATH": str(plugin_directory), "PROMDIF_WAREHOUSE": warehouse_url}
    workspace.write_study(analyses={"item_means": {"decimals": 1}})
    workspace.run_command("run", "study.yaml", env=env)
    expected = workspace.rows.filter(like="item").astype(float).mean().round(1).to_dict()
    assert dict(fetch_rows(warehouse_url, "SELECT item, mean FROM item_means")) == expected
    shown = dict(fetch_rows(warehouse_url, "SELECT item, mean FROM latest_item_means"))
    assert shown != expected and shown == pytest.approx(expected, abs=0.03)

    # A later release of the plugin declares another column.
    edit_plugin(plugin_directory, 'Label("item",', 'Estimate("spread", "SD."), Label("item",')
    assert "spread" in workspace.run_command("show", "--table", "item_means", env=env)
    assert fetch_rows(warehouse_url, "SELECT spread FROM latest_item_means") == [(None,)] * 5

    # This process does not have the plugin.
    warehouse = Warehouse.open(warehouse_url)
    assert "item_means" in workspace.run_command("show", "--warehouse", warehouse_url)
    with warehouse.begin_run("mood", "hash") as run:
        run.record_outcome("complete")
    assert warehouse.prune_versions("mood", keep=1) == [1]
    assert fetch_rows(warehouse_url, "SELECT * FROM latest_item_means") == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("ANALYSIS =", "OTHER =", "entry point item_means"),
        ('Analysis(\n    "item_means"', 'Analysis("mimic"', "Two analyses are named mimic"),
        ('Table(\n    "item_means"', 'Table("findings"', "Two different tables are named findings"),
        ('Label("item"', 'Label("version"', "Plugin table 'item_means'"),
        (" Label,", " Column as Label,", "item_means.item declares nothing"),
    ],
)
def test_an_invalid_plugin_is_named(workspace, plugin_directory, old, new, expected):
    url = f"sqlite:///{workspace.directory}/warehouse.db"
    Warehouse.open(url, create=True)
    edit_plugin(plugin_directory, old, new)
    env = {"PYTHONPATH": str(plugin_directory), "PROMDIF_WAREHOUSE": url}
    assert expected in workspace.run_command("runs", env=env, status=1)
