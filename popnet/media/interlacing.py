"""Interlaced frames, whose two fields show different instants."""

import av
import av.filter


def one_field(frame: av.VideoFrame, height: int) -> av.VideoFrame:
    """For showing at that height. Where the field alone has too few lines, the rest are interpolated along edges."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base)
    step = graph.add("field") if 2 * height <= frame.height else graph.add("estdif", "mode=frame")
    graph.link_nodes(source, step, graph.add("buffersink")).configure()
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()
