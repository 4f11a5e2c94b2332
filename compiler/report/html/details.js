// The panel beside the graph.

const linkTo = (layer, text = layer.name) =>
  html("button", { class: "link", click: () => goTo(layer) }, text);

/** Heights are logarithmic, since the rare values decide the range. */
function histogramOf(role, activation) {
  const [width, height] = [368, 72];
  const { axis, range, bars } = activation;
  const x = (value) => (width * (value - axis[0])) / (axis[1] - axis[0] || 1);
  const [least, most] = [Math.min(...bars.filter(Boolean)) / 2, Math.max(...bars)];
  const step = width / bars.length;
  const rects = bars.map((count, i) => {
    if (!count) return null;
    const size = (height * Math.log(count / least)) / Math.log(most / least);
    const isClipped = range && ((i + 1) * step < x(range[0]) || i * step > x(range[1]));
    return svg("rect", {
      class: isClipped ? "clipped" : "kept",
      x: i * step, y: height - size, width: step - 1, height: size,
    });
  });
  const band = range && svg("rect", {
    class: "range", x: x(range[0]), y: 0.5, width: x(range[1]) - x(range[0]), height,
  });
  const span = ([low, high]) => `${number(low)} to ${number(high)}`;
  return html(
    "figure",
    {},
    html("figcaption", {}, quiet(`${role} `), activation.name),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height + 14}`, role: "img", "aria-label": "Histogram" },
      band,
      rects,
      svg("text", { x: 0, y: height + 12 }, number(axis[0])),
      svg("text", { x: width / 2, y: height + 12, "text-anchor": "middle" }, "log counts"),
      svg("text", { x: width, y: height + 12, "text-anchor": "end" }, number(axis[1])),
    ),
    quiet(
      `Seen ${span(activation.seen)}. ` +
        (range
          ? `Range ${span(range)}, which clips ${percent(activation.clipped)}.`
          : "Each call finds its own range."),
    ),
  );
}

function explained(heading, reason) {
  const [why, ...remedy] = reason.split("; ");
  return [
    html("p", {}, html("b", {}, `${heading} `), `because ${why}.`),
    remedy.length ? html("p", { class: "quiet" }, `Remedy: ${remedy.join("; ")}.`) : null,
  ];
}

function drawDetails(layer) {
  const sources = (layer.sources ?? []).map((i) => report.nodes[i]);
  const facts = [
    ["Op", layer.op],
    ["Result", layer.type],
    ["Module", sources[0]?.module],
    ["From", sources.map((source) => `${source.name} (${source.op})`).join(", ")],
    ...quantizationFacts(layer),
    ["MACs", layer.macs && `${layer.macs.toLocaleString("en")} (${percent(layer.macs / report.macs.total)})`],
    ["Own SQNR", "own" in layer && decibels(layer.own)],
    ["Accumulated", "own" in layer && decibels(layer.accumulated)],
    ["Time alone", layer.ms && `${duration(layer.ms)} (${percent(layer.ms / totalMs)})`],
    ["Reads", layer.from.length && layer.from.map((i) => [linkTo(layers[i]), " "])],
  ];
  fill(
    "details",
    html("h2", {}, layer.name, layer.sources ? [" ", precisionTag(layer.precision), " ", backendTag(layer.backend)] : null),
    html("dl", {}, facts.map(([name, value]) => (value ? [html("dt", {}, name), html("dd", {}, value)] : null))),
    climbsOf(layer).map(explainedClimb),
    layer.reason ? explained("In float", layer.reason) : null,
    layer.declined ? explained("Not delegated", layer.declined) : null,
    (layer.reads ?? []).map((i) => histogramOf("Operand", data.activations[i])),
    (layer.writes ?? []).map((i) => histogramOf("Result", data.activations[i])),
  );
}

function reasonsOf(explain, reasonOf) {
  const layerOf = new Map();
  for (const layer of layers) {
    for (const i of layer.sources ?? []) {
      const isTelling = report.nodes[i].climbed ? layer.macs : layer.reason || layer.declined;
      if (!layerOf.has(i) || isTelling) layerOf.set(i, layer);
    }
  }
  const byReason = new Map();
  report.nodes.forEach((node, i) => {
    const reason = reasonOf(node);
    if (!reason) return;
    if (!byReason.has(reason)) byReason.set(reason, []);
    byReason.get(reason).push(i);
  });
  const macsOf = (indices) => sum(indices.map((i) => report.nodes[i].macs));
  return [...byReason]
    .sort((a, b) => macsOf(b[1]) - macsOf(a[1]))
    .map(([reason, indices]) => {
      const share = percent(macsOf(indices) / (report.macs.total || 1));
      const names = indices.map((i) =>
        layerOf.has(i) ? linkTo(layerOf.get(i), report.nodes[i].name) : `${report.nodes[i].name} `,
      );
      const summary = html("summary", {}, `${counted(indices.length, "node")}, ${share} of the MACs`);
      return html("div", { class: "reason" }, explain(reason), html("details", {}, summary, names));
    });
}

function drawReasons() {
  const reasons = [
    ...reasonsOf(explainedClimb, (node) => node.climbed),
    ...reasonsOf((reason) => explained("In float", reason), (node) => node.precision === "float" && node.reason),
    ...reasonsOf((reason) => explained("Not delegated", reason), (node) => node.declined),
  ];
  fill("reasons", html("h2", {}, "Reasons"), reasons.length ? reasons : quiet("Nothing stays in float."));
}

const ranked = (key, sign) =>
  layers.filter((layer) => key in layer).sort((a, b) => sign * (a[key] - b[key])).slice(0, 8);

function drawRankings() {
  const list = (heading, key, sign, format) => {
    const rows = ranked(key, sign).map((layer) =>
      html("div", { class: "rank" }, linkTo(layer, [layer.path.join("."), layer.name].join(" ")), format(layer[key])),
    );
    return rows.length ? [html("h2", {}, heading), rows] : null;
  };
  fill("rankings", list("Largest own error", "own", 1, decibels), list("Slowest", "ms", -1, duration));
}

