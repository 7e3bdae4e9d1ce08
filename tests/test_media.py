import subprocess
import sys
from contextlib import nullcontext
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import encode, noise, number_on, numbered
from PIL import Image, ImageCms
from sklearn.datasets import load_sample_image

from popnet.encoders.jobs import read_sizes
from popnet.errors import MediaError
from popnet.media import files
from popnet.media.bars import without_bars
from popnet.media.picture import read_picture
from popnet.media.scaling import Preprocessing
from popnet.media.writing import write_video

OPENING = [index / 3 for index in range(18)]


def frames_at(path, times=OPENING):
    return read_sizes(str(path), times, [None])[0]


def numbers_at(path, times=OPENING):
    return [number_on(frame) for frame in frames_at(path, times)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mov", "libx265"),
        ("a.webm", "libvpx-vp9"),
        ("a.ts", "libx264"),
        ("a.avi", "libx264"),
        ("a.h264", "libx264"),
    ],
)
def test_the_opening_is_every_tenth_frame_at_30_a_second(tmp_path, name, codec):
    assert numbers_at(encode(tmp_path / name, numbered(200), codec=codec)) == list(range(0, 180, 10))


@settings(max_examples=25)
@given(
    gaps=st.lists(st.integers(10, 400), min_size=1, max_size=90),
    late=st.sampled_from([0, 10]),
    b_frames=st.integers(0, 5),
    count=st.integers(1, 30),
    kind=st.sampled_from([("mp4", "libx264"), ("mkv", "libx264"), ("mp4", "libx265")]),
)
def test_sampling_gives_the_pixels_of_a_plain_full_decode(tmp_path_factory, gaps, late, b_frames, count, kind):
    drifting = [np.roll(noise(1)[0], index, axis=1) for index in range(len(gaps))]
    times = (late + np.cumsum(gaps) / 1000).tolist()
    path = encode(
        tmp_path_factory.mktemp("v") / f"a.{kind[0]}", drifting, times=times, codec=kind[1], bf=str(b_frames), g="24"
    )
    with av.open(str(path)) as container:
        decoded = [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    asked = [time for time in np.arange(count) * 6 / count + 0.0005 if time <= decoded[-1][0] - decoded[0][0]] or [0]
    expected = [[pixels for shown, pixels in decoded if shown - decoded[0][0] <= time + 1e-3][-1] for time in asked]
    np.testing.assert_array_equal(frames_at(path, asked), expected)


def test_a_variable_rate_is_followed_by_timestamp(tmp_path):
    assert numbers_at(encode(tmp_path / "a.mp4", numbered(4), times=[0, 0.1, 0.2, 5])) == [0] + [2] * 14 + [3]


@pytest.mark.parametrize(
    ("name", "codec", "count", "expected"), [("a.webm", "libvpx-vp9", 11, [0, 10]), ("a.mp4", "libx264", 1, [0])]
)
def test_a_short_clip_gives_only_the_frames_that_it_has(tmp_path, name, codec, count, expected):
    assert numbers_at(encode(tmp_path / name, numbered(count), codec=codec)) == expected


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_and_mirrored_as_flagged(tmp_path, turns, mirrored):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16, 0] = 255
    path = encode(
        tmp_path / "a.mp4", [stored], setup=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored)
    )
    shown = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(frames_at(path)[0][..., 0] > 127, shown[..., 0] > 127)


def test_pixels_that_are_not_square_are_widened(tmp_path):
    path = encode(
        tmp_path / "a.mp4",
        noise(1),
        setup=lambda stream: setattr(stream.codec_context, "sample_aspect_ratio", Fraction(2)),
    )
    assert frames_at(path)[0].shape == (48, 128, 3)


def test_full_range_video_keeps_its_shadows(tmp_path):
    grey = np.full((48, 64, 3), 20, np.uint8)
    assert frames_at(encode(tmp_path / "a.mp4", [grey], pix_fmt="yuvj420p"))[0].mean() == pytest.approx(20, abs=1.5)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_looks_like_its_sdr_copy(tmp_path, transfer):
    colours = np.array([[200, 60, 50], [60, 180, 70], [50, 70, 200], [128, 128, 128], [30, 30, 30], [210, 170, 140]])
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (colours / 255) ** 2.4 @ to_bt2020.T
    if transfer == 16:
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 * (nits @ [0.2627, 0.6780, 0.0593] / 1000)[:, None] ** (-1 / 6)
        signal = np.where(
            scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(np.abs(12 * scene - 0.28466892)) + 0.55991073
        )
    bars = np.broadcast_to(np.repeat(signal * 65535, 32, axis=0), (64, 192, 3)).astype(np.uint16)

    def tag(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries, stream.codec_context.colorspace = (
            transfer,
            9,
            9,
        )

    path = encode(tmp_path / "a.mp4", [bars], pix_fmt="yuv420p10le", source="rgb48le", setup=tag, crf="4")
    np.testing.assert_allclose(frames_at(path)[0][32, 16::32], colours, atol=7)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_truncated_video_is_refused_and_not_taken_for_a_short_one(tmp_path, name):
    whole = encode(tmp_path / name, noise(150)).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(MediaError, match="truncated"):
        frames_at(tmp_path / name)


def test_a_damaged_video_is_refused(tmp_path):
    whole = encode(tmp_path / "a.mp4", noise(180)).read_bytes()
    (tmp_path / "a.mp4").write_bytes(whole[: len(whole) // 3] + bytes(20_000) + whole[len(whole) // 3 + 20_000 :])
    with pytest.raises(MediaError, match="damaged"):
        frames_at(tmp_path / "a.mp4")


def test_sound_alone_is_refused(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream, silence = (
            container.add_stream("aac", 8000),
            av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono"),
        )
        silence.sample_rate = 8000
        container.mux([*stream.encode(silence), *stream.encode()])
    with pytest.raises(MediaError, match="no video stream"):
        frames_at(tmp_path / "a.mp4")


def test_a_playlist_cannot_open_another_file(tmp_path):
    encode(tmp_path / "private.mp4", noise(3))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(MediaError, match="not a video"):
        frames_at(tmp_path / "a.mp4")


def test_frames_past_the_pixel_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_PIXELS", 1000)
    Image.new("RGB", (64, 48)).save(tmp_path / "a.png")
    for path, times in ((encode(tmp_path / "a.mp4", noise(1)), OPENING), (tmp_path / "a.png", None)):
        with pytest.raises(MediaError, match="64 × 48 pixels, over the limit"):
            frames_at(path, times)


def test_leaving_a_decode_early_does_not_hang_beside_torchvision(tmp_path):
    path = encode(tmp_path / "a.mp4", numbered(30))
    script = (
        "import torchvision; from popnet.encoders.jobs import read_pixels; "
        f"print(len(read_pixels({str(path)!r}, [0, 0.04, 0.07])))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=90).stdout.strip() == "3"
    )


def test_pictures_come_out_upright_opaque_and_in_colour(tmp_path):
    upright = np.zeros((40, 20, 3), np.uint8)
    upright[:20] = 200
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.jpg", exif=exif, quality=100)
    Image.fromarray(upright).save(tmp_path / "a.webp", lossless=True)
    Image.fromarray(upright[..., 0]).save(tmp_path / "grey.png")
    Image.fromarray(upright[..., 0].astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([upright * 0, 255 - upright[..., 0]])).save(tmp_path / "alpha.png")
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_picture(path), upright, atol=3, err_msg=path.name)


@pytest.mark.parametrize(("side", "refused"), [(8192, False), (9000, True)])
def test_a_decoder_that_hides_a_large_size_does_not_make_the_video_damaged(tmp_path, side, refused):
    path = encode(tmp_path / "a.mp4", [np.zeros((side, side - 2, 3), np.uint8)], codec="mjpeg", pix_fmt="yuvj420p")
    with pytest.raises(MediaError, match="8998 × 9000 pixels, over the limit") if refused else nullcontext():
        assert len(frames_at(path, [0])) == 1


PHOTO = load_sample_image("china.jpg")[:216, 100:484]


@pytest.mark.parametrize("widths", [(40, 0), (0, 90), (30, 50)], ids=["letterbox", "pillarbox", "both"])
def test_black_bars_are_trimmed_from_pictures_and_frames(tmp_path, widths):
    barred = np.pad(PHOTO, [(widths[0],) * 2, (widths[1],) * 2, (0, 0)])
    for name in ("a.png", "a.jpg"):
        Image.fromarray(barred).save(tmp_path / name)
    np.testing.assert_array_equal(read_picture(tmp_path / "a.png"), PHOTO)
    assert (
        read_picture(tmp_path / "a.jpg").shape
        == frames_at(encode(tmp_path / "a.mp4", [barred]))[0].shape
        == PHOTO.shape
    )
    assert read_picture(tmp_path / "a.png", how=Preprocessing(as_shown=False)).shape == barred.shape


def test_darkness_is_no_bar_and_a_caption_in_a_bar_stays():
    night = (PHOTO * np.hanning(216)[:, None, None] ** 2).astype(np.uint8)
    flower, half = load_sample_image("flower.jpg"), np.pad(PHOTO, [(100, 0), (0, 0), (0, 0)])
    assert [without_bars(each).shape for each in (night, flower, half)] == [night.shape, flower.shape, half.shape]
    captioned = np.pad(PHOTO, [(100, 100), (0, 0), (0, 0)])
    captioned[60:80, 100:280:4] = 255
    assert 216 + 40 < len(without_bars(captioned)) < 216 + 60


@pytest.mark.parametrize(("size", "matrix"), [((720, 1280), "ITU709"), ((360, 640), "ITU601")])
def test_untagged_video_has_the_colours_that_a_player_assumes(tmp_path, size, matrix):
    green = av.VideoFrame.from_ndarray(np.full((*size, 3), (20, 200, 40), np.uint8), "rgb24")
    planes = green.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=1).to_ndarray()
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 1, width=size[1], height=size[0])
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")), *stream.encode()])
    np.testing.assert_allclose(frames_at(tmp_path / "a.mp4")[0].mean(axis=(0, 1)), (20, 200, 40), atol=3)


def test_written_video_is_tagged(tmp_path):
    write_video(tmp_path / "a.mp4", [np.full((48, 64, 3), (20, 200, 40), np.uint8)], 1)
    with av.open(str(tmp_path / "a.mp4")) as container:
        frame = next(container.decode(video=0))
    luma = 16 + 219 / 255 * (0.2126 * 20 + 0.7152 * 200 + 0.0722 * 40)
    assert frame.colorspace == 1 and frame.to_ndarray()[0, 0] == pytest.approx(luma, abs=1.5)


@pytest.mark.parametrize("longest", [np.inf, 100])
def test_interlaced_video_shows_one_instant(tmp_path, longest):
    woven = np.full((216, 384, 3), 60, np.uint8)
    woven[::2, 40:120] = woven[1::2, 240:320] = 230
    path = encode(tmp_path / "a.mp4", [woven] * 3, flags="+ildct+ilme", x264opts="tff=1")
    grey = read_sizes(str(path), [0], [None], longest)[0][0][..., 1]
    assert sorted(grey[4:-4, round(place * grey.shape[1])].mean() for place in (0.2, 0.73)) == pytest.approx(
        [60, 230], abs=8
    )


def test_heic_float_tiff_and_colour_profiles_are_read_as_shown(tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "named.jpg", "HEIF", quality=90)
    assert np.abs(read_picture(tmp_path / "named.jpg") - PHOTO.astype(int)).mean() < 4
    Image.fromarray(np.full((8, 8), 0.6, np.float32)).save(tmp_path / "a.tif")
    assert read_picture(tmp_path / "a.tif").mean() == 153
    # sRGB's own profile, with its red and green primaries exchanged
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"_XYZ").replace(b"gXYZ", b"rXYZ").replace(b"_XYZ", b"gXYZ")
    Image.new("RGB", (8, 8), (200, 40, 90)).save(tmp_path / "a.png", icc_profile=swapped)
    np.testing.assert_allclose(read_picture(tmp_path / "a.png")[0, 0], (40, 200, 90), atol=2)
