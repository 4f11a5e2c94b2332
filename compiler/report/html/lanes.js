// The edges beside the rows. A value runs down a lane from its row to that of its last reader.

const kRowHeight = 26;
const kLaneWidth = 14;
const kWidestLanes = 200;
const kMargin = 26;

/** A point for each layer or closed module, with the points that it reads. */
function placeInLanes(items) {
  const pointOf = new Map();
  const points = [];
  items.forEach((item, row) => {
    if (item.isOpen) return;
    const sources = item.layers.flatMap((layer) => layer.from.map((i) => pointOf.get(layers[i])));
    const point = { item, row, lastRow: row, sources: [...new Set(sources.filter(Boolean))] };
    for (const source of point.sources) source.lastRow = row;
    for (const layer of item.layers) pointOf.set(layer, point);
    points.push(point);
  });
  const busyUntil = [];
  for (const point of points) {
    const free = busyUntil.findIndex((row) => row <= point.row);
    point.lane = free < 0 ? busyUntil.length : free;
    busyUntil[point.lane] = point.lastRow;
  }
  return { points, lanes: busyUntil.length };
}

/** That of most of the MACs, or else of most of the layers. */
function mainPrecision(item) {
  const weights = {};
  for (const layer of item.layers) {
    weights[layer.precision] = (weights[layer.precision] ?? 0) + (layer.macs ?? 0) + 1;
  }
  return Object.keys(weights).reduce((a, b) => (weights[b] > weights[a] ? b : a));
}

function drawLanes(items) {
  const { points, lanes } = placeInLanes(items);
  const step = Math.min(kLaneWidth, kWidestLanes / lanes);
  const x = (point) => kMargin + point.lane * step;
  const y = (point) => (point.row + 0.5) * kRowHeight;
  const edges = points.flatMap((to) =>
    to.sources.map((from) => {
      const [turn, middle] = [y(to) - kRowHeight, y(to) - kRowHeight / 2];
      const path =
        `M${x(from)} ${y(from)}V${turn}` +
        `C${x(from)} ${middle} ${x(to)} ${middle} ${x(to)} ${y(to)}`;
      return svg("path", { class: "edge", d: path });
    }),
  );
  const dots = points.map((point) => {
    const [half, corner] = point.item.members ? [7, 3] : [6, 6];
    const declined = point.item.layers.some((layer) => layer.declined) ? " declined" : "";
    return svg("rect", {
      class: `dot ${mainPrecision(point.item)}${declined}`,
      x: x(point) - half, y: y(point) - half, width: 2 * half, height: 2 * half, rx: corner,
    });
  });
  const width = kMargin + lanes * step + 4;
  return { width, drawing: svg("svg", { width, height: items.length * kRowHeight }, edges, dots) };
}

