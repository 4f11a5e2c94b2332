// Puts the page together.

function drawHeader() {
  document.title = `${data.title} - q8c report`;
  fill("title", data.title, quiet(` for the ${report.backend} back end`));
  const figure = (label, value) => html("div", {}, quiet(label), html("b", {}, value));
  const countOf = (name) => report.nodes.filter((node) => node.precision === name).length;
  fill(
    "figures",
    figure("Work", data.work),
    figure(
      "Nodes of the model",
      `${countOf("int8")} int8, ${countOf("int16") ? `${countOf("int16")} int16, ` : ""}${countOf("float")} float, ${countOf("integer")} integer, ` +
        `${countOf("none")} without work`,
    ),
    data.errors.map((error, i) => figure(`Error of ${report.outputs[i].name}`, error)),
    data.callMs ? figure("A call", duration(data.callMs)) : null,
  );
  fill("method", `${data.callMs ? "" : "Errors and times are "}${data.method}.`);
  fill("warnings", data.warnings.map((warning) => html("li", {}, warning)));
}

function drawToolbar() {
  const backends = new Set(layers.map((layer) => layer.backend).filter(Boolean));
  fill("legend", ["int8", ...(report.macs.int16 ? ["int16"] : []), "integer", "float"].map(precisionTag), [...backends].map(backendTag));
  fill("strip", layers.map((layer) => html("i", { class: layer.precision, click: () => goTo(layer) })));
  const headings = ["Layer", "Op and result", "Methods", "Bits", "Precision", "Back end"];
  fill(
    "columns",
    headings.map((heading) => html("span", {}, heading)),
    ["Own SQNR", "Time alone"].map((heading) => meter(heading, 0)),
  );
  for (const [id, isOpen] of [["expand", true], ["collapse", false]]) {
    document.getElementById(id).addEventListener("click", () => {
      for (const group of groupsBelow(root)) group.isOpen = isOpen;
      drawGraph();
    });
  }
  document.getElementById("search").addEventListener("input", (event) => find(event.target.value));
}

drawHeader();
drawToolbar();
drawReasons();
drawRankings();
openOverview(root);
const firstShown = ranked("own", 1)[0] ?? layers[0];
if (firstShown) choose(firstShown);
drawGraph();
