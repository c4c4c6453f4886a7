"""The compiled passes of the fused SuperNorm.

Rows are cut into chunks that lie within one graph; `bounds[k]` is chunk k's first row. A pass over the
features works on a range of chunks in float32, relative to each chunk's first row (its pivot), so a
large mean costs no precision. A small serial step then combines the chunks in float64, which also makes
the result independent of the thread count.

With c' = c - (its chunk's mean) and shift = w_RC · (the graph's mean), the normalised value is

    x̂ = (h - pivot) · scale + c' · slope + offset

and the output is x̂ · (base + gain · 2^(exponent · log2 e)) + bias. Widths are at least LANES. The last
tile of channels may overlap the one before it, so a pass never reads what it writes.
"""

import numpy as np

from supernorm.compiled import kernel
from supernorm.nn.kernels.lanes import LANES, exp2, load, splat, store

Array = np.ndarray

# Rows of `channels`, the float32 table of per-channel values.
SCALE, BASE, GAIN, EXPONENT, BIAS = range(5)
# Rows of `totals`, the float64 table of per-channel sums over the batch; g is the output's gradient,
# u = g · (base + gain · power) that of x̂, and power = e^w_RE.
G, G_X, G_X_POWER_LOG, U, U_X, C_U = range(6)


@kernel()
def chunk_moments(start: int, stop: int, h: Array, bounds: Array, centred: Array, moments: Array) -> None:
    """Per chunk: Σd, Σd² and Σc'd, with d = h - pivot."""
    width = h.shape[1]
    for chunk in range(start, stop):
        for tile in range(0, width, LANES):
            at = min(tile, width - LANES)
            pivot = load(h, bounds[chunk], at)
            total = squares = weighted = splat(0)
            for row in range(bounds[chunk], bounds[chunk + 1]):
                d = load(h, row, at) - pivot
                total += d
                squares += d * d
                weighted += d * splat(centred[row])
            store(moments, 3 * chunk, at, total)
            store(moments, 3 * chunk + 1, at, squares)
            store(moments, 3 * chunk + 2, at, weighted)


@kernel()
def batch_moments(
    h: Array,
    bounds: Array,
    owner: Array,
    sizes: Array,
    c_mean: Array,
    c_spread: Array,
    moments: Array,
    weight: Array,
) -> tuple[Array, Array, Array]:
    """Each graph's mean of h, and the batch's mean and biased variance of the calibrated features."""
    width = h.shape[1]
    graph_means = np.zeros((len(sizes), width))
    for chunk in range(len(owner)):
        rows, share = bounds[chunk + 1] - bounds[chunk], 1.0 / sizes[owner[chunk]]
        graph_mean, pivot, total = graph_means[owner[chunk]], h[bounds[chunk]], moments[3 * chunk]
        for j in range(width):
            graph_mean[j] += (np.float64(pivot[j]) * rows + total[j]) * share
    mean, spread = np.zeros(width), np.zeros(width)
    for chunk in range(len(owner)):
        rows, before = bounds[chunk + 1] - bounds[chunk], bounds[chunk]
        per_row, share, c, c_squares = 1.0 / rows, rows / (before + rows), c_mean[chunk], c_spread[chunk]
        graph_mean, pivot = graph_means[owner[chunk]], h[before]
        total, squares, weighted = moments[3 * chunk], moments[3 * chunk + 1], moments[3 * chunk + 2]
        for j in range(width):  # Chan's update of a running mean and sum of squares
            shift, d_mean = weight[j] * graph_mean[j], total[j] * per_row
            gap = pivot[j] + d_mean + shift * c - mean[j]
            within = squares[j] - total[j] * d_mean + shift * (2.0 * weighted[j] + shift * c_squares)
            spread[j] += within + gap * gap * before * share
            mean[j] += gap * share
    for j in range(width):
        spread[j] = 0.0 if spread[j] < 0 else spread[j] / len(h)
    return graph_means, mean, spread


@kernel()
def chunk_lines(
    h: Array,
    bounds: Array,
    owner: Array,
    c_mean: Array,
    graph_means: Array,
    weight: Array,
    mean: Array,
    scale: Array,
) -> Array:
    """Per chunk: the slope and the offset of x̂."""
    lines = np.empty((2 * len(owner), h.shape[1]), np.float32)
    for chunk in range(len(owner)):
        graph_mean, pivot, c = graph_means[owner[chunk]], h[bounds[chunk]], c_mean[chunk]
        slope, offset = lines[2 * chunk], lines[2 * chunk + 1]
        for j in range(h.shape[1]):
            shift = weight[j] * graph_mean[j]
            slope[j] = shift * scale[j]
            offset[j] = (pivot[j] - mean[j] + shift * c) * scale[j]
    return lines


@kernel()
def write_output(
    start: int,
    stop: int,
    h: Array,
    bounds: Array,
    centred: Array,
    log2_e: Array,
    lines: Array,
    channels: Array,
    output: Array,
) -> None:
    width = h.shape[1]
    for chunk in range(start, stop):
        for tile in range(0, width, LANES):
            at = min(tile, width - LANES)
            pivot, scale, bias = load(h, bounds[chunk], at), load(channels, SCALE, at), load(channels, BIAS, at)
            slope, offset = load(lines, 2 * chunk, at), load(lines, 2 * chunk + 1, at)
            base, gain, exponent = load(channels, BASE, at), load(channels, GAIN, at), load(channels, EXPONENT, at)
            for row in range(bounds[chunk], bounds[chunk + 1]):
                x = (load(h, row, at) - pivot) * scale + (splat(centred[row]) * slope + offset)
                store(output, row, at, x * (base + gain * exp2(exponent * splat(log2_e[row]))) + bias)


@kernel()
def chunk_gradient_sums(
    start: int,
    stop: int,
    h: Array,
    bounds: Array,
    centred: Array,
    log2_e: Array,
    lines: Array,
    channels: Array,
    gradient: Array,
    sums: Array,
) -> None:
    """Per chunk: the six sums from G to C_U."""
    width = h.shape[1]
    for chunk in range(start, stop):
        for tile in range(0, width, LANES):
            at = min(tile, width - LANES)
            pivot, scale = load(h, bounds[chunk], at), load(channels, SCALE, at)
            slope, offset = load(lines, 2 * chunk, at), load(lines, 2 * chunk + 1, at)
            base, gain, exponent = load(channels, BASE, at), load(channels, GAIN, at), load(channels, EXPONENT, at)
            sum_g = sum_g_x = sum_g_x_power_log = sum_u = sum_u_x = sum_c_u = splat(0)
            for row in range(bounds[chunk], bounds[chunk + 1]):
                c, log, g = splat(centred[row]), splat(log2_e[row]), load(gradient, row, at)
                x = (load(h, row, at) - pivot) * scale + (c * slope + offset)
                power = exp2(exponent * log)
                u = g * (base + gain * power)
                sum_g += g
                sum_g_x += g * x
                sum_g_x_power_log += g * x * (power * log)
                sum_u += u
                sum_u_x += u * x
                sum_c_u += c * u
            store(sums, 6 * chunk + G, at, sum_g)
            store(sums, 6 * chunk + G_X, at, sum_g_x)
            store(sums, 6 * chunk + G_X_POWER_LOG, at, sum_g_x_power_log)
            store(sums, 6 * chunk + U, at, sum_u)
            store(sums, 6 * chunk + U_X, at, sum_u_x)
            store(sums, 6 * chunk + C_U, at, sum_c_u)


@kernel()
def batch_gradient_sums(sums: Array) -> Array:
    totals = np.zeros((C_U, sums.shape[1]))
    for first in range(0, len(sums), 6):
        for kind in range(C_U):
            total, part = totals[kind], sums[first + kind]
            for j in range(len(total)):
                total[j] += part[j]
    return totals


@kernel()
def graph_gradients(
    bounds: Array,
    owner: Array,
    sizes: Array,
    c_mean: Array,
    c_spread: Array,
    moments: Array,
    lines: Array,
    sums: Array,
    graph_means: Array,
    weight: Array,
    scale: Array,
    u_mean: Array,
    u_x_mean: Array,
) -> tuple[Array, Array]:
    """The gradient of w_RC, and the part of h's gradient that all rows of a graph share.

    The calibrated features have the gradient dx = scale · (u - u_mean - x̂ · u_x_mean), and both results
    follow from each graph's Σ c · dx.
    """
    width = len(scale)
    c_dx = np.zeros((len(sizes), width))
    for chunk in range(len(owner)):
        rows, c, c_squares = bounds[chunk + 1] - bounds[chunk], c_mean[chunk], c_spread[chunk]
        total, weighted, target = moments[3 * chunk], moments[3 * chunk + 2], c_dx[owner[chunk]]
        slope, offset, u, c_u = lines[2 * chunk], lines[2 * chunk + 1], sums[6 * chunk + U], sums[6 * chunk + C_U]
        for j in range(width):
            c_x = (weighted[j] + c * total[j]) * scale[j] + c_squares * slope[j] + c * rows * offset[j]
            target[j] += scale[j] * (c_u[j] + c * (u[j] - rows * u_mean[j]) - c_x * u_x_mean[j])
    weight_gradient, shared = np.zeros(width), np.empty((len(sizes), width), np.float32)
    for graph in range(len(sizes)):
        share, graph_mean, source, target = 1.0 / max(sizes[graph], 1), graph_means[graph], c_dx[graph], shared[graph]
        for j in range(width):
            weight_gradient[j] += graph_mean[j] * source[j]
            target[j] = weight[j] * source[j] * share - scale[j] * u_mean[j]
    return weight_gradient, shared


@kernel()
def write_gradient(
    start: int,
    stop: int,
    h: Array,
    bounds: Array,
    centred: Array,
    log2_e: Array,
    lines: Array,
    channels: Array,
    gradient: Array,
    owner: Array,
    shared: Array,
    u_x_mean: Array,
    output: Array,
) -> None:
    width = h.shape[1]
    for chunk in range(start, stop):
        for tile in range(0, width, LANES):
            at = min(tile, width - LANES)
            pivot, scale = load(h, bounds[chunk], at), load(channels, SCALE, at)
            slope, offset = load(lines, 2 * chunk, at), load(lines, 2 * chunk + 1, at)
            base, gain, exponent = load(channels, BASE, at), load(channels, GAIN, at), load(channels, EXPONENT, at)
            common, along_x = load(shared, owner[chunk], at), load(u_x_mean, 0, at)
            for row in range(bounds[chunk], bounds[chunk + 1]):
                x = (load(h, row, at) - pivot) * scale + (splat(centred[row]) * slope + offset)
                u = load(gradient, row, at) * (base + gain * exp2(exponent * splat(log2_e[row])))
                store(output, row, at, (u - x * along_x) * scale + common)


@kernel()
def cut_chunks(sizes: Array, calibration: Array, longest: int) -> tuple[Array, Array, Array, Array, Array]:
    """The chunks' bounds and graphs, c' per row, and per chunk the mean of c and Σc'²."""
    count = 0
    for size in sizes:
        count += (size + longest - 1) // longest
    bounds, owner = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
    centred, c_mean, c_spread = np.empty(len(calibration), np.float32), np.zeros(count), np.zeros(count)
    chunk = 0
    for graph in range(len(sizes)):
        for done in range(0, sizes[graph], longest):
            first = bounds[chunk]
            last = first + min(longest, sizes[graph] - done)
            for row in range(first, last):
                c_mean[chunk] += calibration[row]
            c_mean[chunk] /= last - first
            for row in range(first, last):
                centred[row] = calibration[row] - c_mean[chunk]
                c_spread[chunk] += np.float64(centred[row]) ** 2
            bounds[chunk + 1], owner[chunk] = last, graph
            chunk += 1
    return bounds, owner, centred, c_mean, c_spread
