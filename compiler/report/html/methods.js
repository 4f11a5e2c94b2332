// How each layer is quantized: its scales, its widths, its methods, and why it climbed.

/** By the data's name: what a row shows, and what the panel says. */
const kMethods = {
  equalization: () => ["EQ", "Equalization of its operand's channels"],
  even_result: () => ["EV", "Even channels in its result"],
  blocks: () => ["BL", "A scale for each block of 32 weights"],
  mixed_blocks: () => ["MB", "A scale for each block of 32 weights, mixed to spread outliers"],
  compensation: () => ["CR", "Compensated rounding"],
  bias_correction: () => ["BC", "Bias correction"],
  lanes: (layer) => [`L${layer.lane}`, `Lane bounds for sums of ${layer.lane}`],
};

const distinct = (values) => [...new Set(values)];
const methodsOf = (layer) => (layer.methods ?? []).map((name) => kMethods[name](layer));
const levelsOf = (group) => group.flatMap((layer) => layer.levels ?? []);
const climbsOf = (layer) => distinct((layer.sources ?? []).map((i) => report.nodes[i].climbed).filter(Boolean));

const widths = (bits) => distinct(bits.filter(Boolean)).sort((a, b) => a - b).join("/");
const activationBits = (group) => widths(levelsOf(group).map((levels) => levels.bits));
const weightBits = (group) => widths(group.map((layer) => layer.weightBits));

function bitsCell(group) {
  const parts = [["A", activationBits(group)], ["W", weightBits(group)]];
  const text = parts.filter(([, bits]) => bits).map((part) => part.join("")).join(" ");
  const climbs = distinct(group.flatMap(climbsOf));
  const title = climbs.map((climb) => `Climbed to ${climb}`).join("\n");
  return html("span", { class: "bits" }, text, climbs.length ? html("b", { class: "climbed", title }, "\u2191") : null);
}

function methodsCell(group) {
  const kinds = distinct(levelsOf(group).map((levels) => (levels.span ? "dynamic" : "static")));
  const methods = new Map(group.flatMap(methodsOf));
  return html(
    "span",
    { class: "methods" },
    kinds.length > 1 ? "mixed" : kinds,
    [...methods].map(([short, title]) => html("abbr", { title }, short)),
  );
}

/** Names and values for the panel. */
function quantizationFacts(layer) {
  const scales = ({ bits, span }) =>
    `${bits} bits, ${span ? `dynamic, with a scale for each ${span.replace("_", " ")}` : "static"}`;
  const methods = methodsOf(layer).map(([short, text]) => html("div", {}, text, " ", html("abbr", {}, short)));
  return [
    ["Activations", distinct(levelsOf([layer]).map(scales)).join("; ")],
    ["Weights", layer.weightBits && `${layer.weightBits} bits`],
    ["Methods", methods.length ? methods : layer.weightBits && "None"],
  ];
}

const explainedClimb = (climb) => html("p", { class: "climb" }, html("b", {}, "Climbed "), `to ${climb}.`);
