import gzip
import http.client
import socket
import subprocess
import time
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from making import free_port

import popnet
from popnet import PopnetError

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{}}
http {{
    access_log access.log combined;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{ listen 127.0.0.1:{port}; root site; }}
}}
"""


def line(minute, video="a", *, address="192.0.2.1", agent="Phone", status=200, size=100, zone=UTC):
    when = (datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=minute)).astimezone(zone)
    return f'{address} - - [{when:%d/%b/%Y:%H:%M:%S %z}] "GET /v/{video}.mp4 HTTP/1.1" {status} {size} "-" "{agent}"\n'


def counted(folder, *logs, **options):
    summary = popnet.views([folder / log for log in logs], folder / "views.csv", **options)
    return summary, pl.read_csv(folder / "views.csv").rows()


@pytest.mark.nginx
def test_a_real_nginx_log_is_counted_exactly(tmp_path):
    (tmp_path / "site").mkdir()
    for name, size in (("a.mp4", 1000), ("b.mp4", 500), ("été 1.mp4", 70), ("page.html", 30)):
        (tmp_path / "site" / name).write_bytes(bytes(size))
    port = free_port()
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=port))

    def ask(path, agent, method="GET", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request(method, path, headers={"User-Agent": agent, **headers})
        connection.getresponse().read()
        connection.close()

    with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"]) as nginx:
        try:
            for _ in range(100):
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.05)
            ask("/a.mp4", "Phone", Range="bytes=0-99")
            ask("/a.mp4", "Phone", Range="bytes=100-")
            ask("/a.mp4?t=5", 'A "quoted" browser')
            ask("/b.mp4", "Phone")
            ask("/%C3%A9t%C3%A9%201.mp4", "Phone")
            ask("/b.mp4", "Checker", "HEAD")
            ask("/b.mp4", "Greedy", Range="bytes=9000-")
            ask("/gone.mp4", "Phone")
            ask("/page.html", "Phone")
        finally:
            nginx.terminate()
    summary, rows = counted(tmp_path, "access.log")
    assert rows == [("a", 2, 2000), ("b", 1, 500), ("été 1", 1, 70)]
    assert (summary["lines"], summary["failed_requests"], summary["unreadable_lines"]) == (9, 2, 0)
    assert "127.0.0.1" not in str(summary) + (tmp_path / "views.csv").read_text()


@pytest.mark.parametrize("order", [1, -1])
def test_a_view_goes_on_across_rotated_files_and_time_zones(tmp_path, order):
    (tmp_path / "access.log.1.gz").write_bytes(gzip.compress((line(0) + line(1, address="2001:db8::1")).encode()))
    later = line(30, zone=timezone(timedelta(hours=2))) + "junk\n" + line(61) + line(62, "b", status=500)
    (tmp_path / "access.log").write_text(later)
    summary, rows = counted(tmp_path, *["access.log", "access.log.1.gz"][::order])
    assert rows == [("a", 3, 400)] and (summary["unreadable_lines"], summary["failed_requests"]) == (1, 1)


def test_bands_give_the_shares_of_the_most_viewed(tmp_path):
    hit = "".join(line(0, "hit", agent=user, size=1) for user in range(101))
    (tmp_path / "log").write_text(hit + "".join(line(0, f"v{video}", size=101) for video in range(99)))
    bands = counted(tmp_path, "log")[0]["bands"]
    assert bands[0] == {"band": "top 1%", "videos": 1, "views": 101 / 200, "bytes": 0.01}
    assert [band["videos"] for band in bands] == [1, 9, 15, 25, 50]


def test_counts_join_a_catalogue_by_id(tmp_path):
    (tmp_path / "log").write_text(line(0, "id-7") + line(90, "id-7") + line(0, "id-8"))
    counted(tmp_path, "log", pattern=r"/v/id-(\d+)")
    (tmp_path / "videos.csv").write_text("id,title\n7,Soup\n8,Cake\n")
    result = popnet.check([tmp_path / "videos.csv", tmp_path / "views.csv"])
    assert (result["videos"], result["views"], result["inputs"]) == (2, 3, {"headline": 2})


@pytest.mark.parametrize(
    ("name", "content", "pattern", "reason"),
    [
        ("log", b"id,views\n", None, "not an NGINX access log"),
        ("log.gz", gzip.compress(line(0).encode() * 99)[:-20], None, "cut short"),
        ("log", line(0).encode(), "no group", "first group"),
        ("log", line(0).encode(), "/watch/(.+)", "No request"),
    ],
    ids=["table", "cut", "pattern", "no match"],
)
def test_a_log_that_cannot_be_counted_says_why(tmp_path, name, content, pattern, reason):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(PopnetError, match=reason):
        counted(tmp_path, name, pattern=pattern)


@pytest.mark.parametrize(
    "files",
    [
        "/hls/{}/master.m3u8 /hls/{}/720p/index.m3u8 /hls/{}/720p/init.mp4 /hls/{}/720p/seg12.m4s /hls/{}/en/a_3.ts",
        "/dash/{}/manifest.mpd /dash/{}/init-stream0.m4s /dash/{}/chunk-stream0-00012.m4s /dash/{}/video/1/init.mp4",
        "/v/{}/hls/show.m3u8 /v/{}/hls/show7.ts?token=1 /v/{}/dash/show.mpd /v/{}/dash/video_720p.mp4",
        "/live/{}.m3u8 /live/{}_720p.m3u8 /live/{}-4.ts /live/{}_720p_00012.ts /live/{}_init.mp4",
        "/vod/{}.mp4/master.m3u8 /vod/{}.mp4/seg-3-v1-a1.ts /files/{}.mp4",
        "/v/{}/init.mp4 /v/{}/audio/1/4.m4s /v/{}/1080p/segment_9.ts",
    ],
)
def test_a_streams_files_are_one_video(tmp_path, files):
    names = ["soup", "soup-2", "1234", "video7"]
    lines = [line(0).replace("/v/a.mp4", path.format(name)) for name in names for path in files.split()]
    (tmp_path / "a.log").write_text("".join(lines))
    assert counted(tmp_path, "a.log")[1] == [(name, 1, 100 * len(files.split())) for name in sorted(names)]
