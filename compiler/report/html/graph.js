// A row for each visible layer and module.

const root = groupLayers();
const totalMs = sum(layers.map((layer) => layer.ms ?? 0));
const view = { chosen: null, found: new Set() };

const meter = (text, share) =>
  html("span", { class: "meter", style: `--share: ${Math.round(100 * share)}%` }, text);

function errorCell(item) {
  const worst = item.layers.reduce((least, layer) => Math.min(least, layer.own ?? Infinity), Infinity);
  if (worst === Infinity) return html("span", {});
  // The bar grows from nothing at 60 dB.
  return meter(decibels(worst), Math.min(Math.max(1 - worst / 60, 0), 1));
}

function mixOf(item) {
  const parts = ["int8", "int16", "integer", "float"].map((name) => {
    const count = item.layers.filter((layer) => layer.precision === name).length;
    return html("i", { class: name, style: `flex: ${count}`, title: `${count} in ${name}` });
  });
  return html("span", { class: "mix" }, parts);
}

function cellsOf(item, longestMs) {
  const { layer } = item;
  const name = html(
    "span",
    { class: "name", style: `padding-left: ${14 * item.depth}px` },
    item.label || layer.name,
    layer && item.label ? quiet(layer.name) : null,
  );
  if (item.isOpen) return [name];
  const backends = [...new Set(item.layers.map((each) => each.backend).filter(Boolean))];
  const ms = sum(item.layers.map((each) => each.ms ?? 0));
  return [
    name,
    quiet(layer ? `${layer.op}  ${layer.type}` : counted(item.layers.length, "layer")),
    methodsCell(item.layers),
    bitsCell(item.layers),
    layer ? html("span", {}, layer.sources ? precisionTag(layer.precision) : null) : mixOf(item),
    html("span", {}, backends.length > 1 ? backendTag("mixed") : backends.map(backendTag)),
    errorCell(item),
    ms > 0 ? meter(duration(ms), ms / longestMs) : html("span", {}),
  ];
}

function rowOf(item, longestMs) {
  const activate = () => {
    if (item.members) item.isOpen = !item.isOpen;
    else choose(item.layer);
    drawGraph();
    item.row.focus({ preventScroll: true });
  };
  const classes = [
    "row",
    item.members ? "module" : "layer",
    item.layer && item.layer === view.chosen ? "chosen" : "",
    !item.isOpen && item.layers.some((layer) => view.found.has(layer)) ? "found" : "",
  ];
  const attributes = {
    class: classes.join(" ").trim(),
    role: "button",
    tabindex: 0,
    click: activate,
    keydown: (event) => event.key === "Enter" && activate(),
  };
  if (item.members) attributes["aria-expanded"] = item.isOpen;
  item.row = html("div", attributes, cellsOf(item, longestMs));
  return item.row;
}

function drawGraph() {
  const items = visibleItems(root);
  const longestMs = items
    .filter((item) => !item.isOpen)
    .reduce((most, item) => Math.max(most, sum(item.layers.map((layer) => layer.ms ?? 0))), 0);
  const { width, drawing } = drawLanes(items);
  document.getElementById("graph").style.setProperty("--lanes", `${width}px`);
  fill("rows", items.map((item) => rowOf(item, longestMs)), drawing);
}

function choose(layer) {
  view.chosen = layer;
  drawDetails(layer);
}

function goTo(layer) {
  reveal(layer);
  choose(layer);
  drawGraph();
  layer.item.row.scrollIntoView({ block: "center" });
}

function find(text) {
  const wanted = text.trim().toLowerCase();
  const namesOf = (layer) => [
    layer.name,
    layer.op,
    ...(layer.sources ?? []).flatMap((i) => ["name", "op", "module"].map((key) => report.nodes[i][key])),
  ];
  const matches = (layer) => namesOf(layer).some((name) => name.toLowerCase().includes(wanted));
  view.found = new Set(wanted ? layers.filter(matches) : []);
  const [first] = view.found;
  if (first) goTo(first);
  else drawGraph();
}

