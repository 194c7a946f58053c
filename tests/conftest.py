import _thread
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, settings

import frametree as ft
from frametree.engines.compiled import rows, subtraction, units

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("FRAMETREE_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ["MPLBACKEND"] = "agg"  # on Windows and macOS, each figure would have a window
os.environ["FRAMETREE_BACKGROUND"] = "0"  # tests with a cache of their own would each fill it


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    """Turns a dict of columns, or a Polars frame, into each library's frame."""

    def make(columns):
        data = pl.DataFrame(columns)
        if request.param == "polars":
            return data
        converted = data.to_pandas()
        for name, dtype in data.schema.items():
            if dtype == pl.Enum:  # older Polars drops the order
                converted[name] = converted[name].cat.as_ordered()
        return converted

    return make


@pytest.fixture
def as_if_large(monkeypatch):
    """Siblings are subtracted, and threads share a node's rows."""
    monkeypatch.setattr(subtraction, "_WORTHWHILE_VISITS", 0)
    monkeypatch.setattr(rows.CompiledRows, "rows_a_kept_bin", 2)
    monkeypatch.setattr(rows, "_PIECE_ROWS", 3001)
    monkeypatch.setattr(units, "_LEAST_PIECE_ROWS", 3001)


@pytest.fixture
def press_ctrl_c():
    """A process that a shell started in the background would otherwise ignore it."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield _thread.interrupt_main
    signal.signal(signal.SIGINT, inherited)


@pytest.fixture(scope="session")
def reference():
    """The folder of public reference data, which is not part of the project."""
    if "FRAMETREE_DATA" not in os.environ:
        pytest.skip("FRAMETREE_DATA does not name the folder of reference data")
    return Path(os.environ["FRAMETREE_DATA"])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A Spark session on loopback, whose two executors are processes of their own.

    Its driver is also a Spark Connect server.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sql = pytest.importorskip("pyspark.sql")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java")
    folder = tmp_path_factory.mktemp("spark")
    home, project = Path(sys.modules["pyspark"].__file__).parent, Path(__file__).parents[1]
    variables = {
        "SPARK_HOME": home,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": folder,
        "SPARK_WORKER_DIR": folder,
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": project,
    }
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, value in variables.items():
            patch.setenv(name, str(value))
        session = (
            sql.SparkSession.builder.master("local-cluster[2,1,1024]")
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.driver.bindAddress", "127.0.0.1")
            .config("spark.executorEnv.PYTHONPATH", str(project))
            .config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
            .config("spark.connect.grpc.binding.address", "127.0.0.1")
            .config("spark.connect.grpc.binding.port", free_port())
            .config("spark.ui.enabled", "false")
            .config("spark.ui.showConsoleProgress", "false")
            .config("spark.sql.session.timeZone", "UTC")
            .config("spark.sql.shuffle.partitions", "2")
            .config("spark.sql.warehouse.dir", str(folder / "warehouse"))
            .getOrCreate()
        )
    yield session
    session.stop()


@pytest.fixture(scope="session")
def connect_address(spark):
    pytest.importorskip("grpc_status", reason="Spark Connect needs pyspark[connect]")
    return f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}"


@pytest.fixture(scope="session")
def spark_connect(connect_address):
    """A client of that server. One serves all tests, as each has Python workers of its own."""
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession.builder.remote(connect_address).create()
    yield session
    session.stop()


@pytest.fixture(params=["classic", "connect"])
def any_spark(request, spark, monkeypatch):
    """Each kind of Spark session."""
    if request.param == "classic":
        return spark
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")  # `pyspark.sql.functions` goes by this
    return request.getfixturevalue("spark_connect")


@pytest.fixture(scope="session")
def _unix():
    if sys.platform == "win32":
        pytest.skip("the tests start their database servers in Unix's way")


@pytest.fixture(scope="session")
def postgres(_unix):
    """A connection to a PostgreSQL server of our own, on loopback, in a temporary folder."""
    psycopg = pytest.importorskip("psycopg")
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if found is None:
        pytest.skip("no PostgreSQL server is installed: initdb was not found")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(found).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "--username=tests", "--auth=trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            address = {"host": "127.0.0.1", "port": port, "user": "tests", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")


@pytest.fixture(scope="session")
def mysql(_unix):
    """A cursor on a MariaDB or MySQL server of our own, on a socket in a temporary folder."""
    pymysql = pytest.importorskip("pymysql")
    server = shutil.which("mysqld", path=f"{os.environ['PATH']}:/usr/sbin")
    if server is None:
        pytest.skip("no MariaDB or MySQL server is installed: mysqld was not found")
    with tempfile.TemporaryDirectory() as folder:
        address, data = f"{folder}/socket", Path(folder, "data")
        data.mkdir()
        command = [server, "--no-defaults", f"--datadir={data}", f"--log-error={folder}/log"]
        command += ["--user=root"] * (os.geteuid() == 0)
        if b"MariaDB" not in subprocess.check_output([server, "--version"]):
            subprocess.run([*command, "--initialize-insecure"], check=True)
            command.append("--mysqlx=OFF")
        command += ["--skip-networking", "--skip-grant-tables", f"--socket={address}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                while not os.path.exists(address):
                    assert process.poll() is None, Path(folder, "log").read_text()
                    time.sleep(0.1)
                with pymysql.connect(unix_socket=address, user="root") as connection:
                    cursor = connection.cursor()
                    cursor.execute("CREATE DATABASE tests CHARACTER SET utf8mb4")
                    cursor.execute("USE tests")
                    yield cursor
            finally:
                process.kill()


@pytest.fixture(scope="session")
def clickhouse():
    """A session of ClickHouse, embedded in this process."""
    with pytest.importorskip("chdb.session").Session() as session:
        session.query("SET max_query_size = 1000000, max_ast_elements = 200000")  # for `deep`
        yield session


def pytest_collection_modifyitems(items):
    for item in items:
        if "spark" in item.fixturenames:  # PySpark warns under pandas 3, and leaves sockets open
            item.add_marker(
                pytest.mark.filterwarnings(
                    "ignore:PySpark does not yet fully support pandas",
                    "ignore:::pyspark",
                    "ignore::ResourceWarning",
                )
            )


@pytest.fixture(scope="session")
def deep():
    """3,000 rows of alternating classes, and their tree, which is 2,999 levels deep."""
    data = pl.DataFrame({"x": range(1, 3001), "y": ["A", "B"] * 1500})
    return data, ft.fit_cart(data, "y")
