// The layers in running order, grouped by module. A module that others interrupt is several groups.

/** Gives each layer the path of its module. A conversion goes with the layer that it serves. */
function assignPaths() {
  let previous = [];
  for (const layer of layers) {
    const module = layer.sources?.length ? report.nodes[layer.sources[0]].module : null;
    if (module !== null) previous = module ? module.split(".") : [];
    layer.path = layer.sources ? previous : [];
  }
  for (let i = layers.length - 2; i >= 0; --i) {
    if (layers[i].op === "quantize" && !layers[i].sources.length && layers[i + 1].sources) {
      layers[i].path = layers[i + 1].path;
    }
  }
}

/** A module with one member is shown as that member. */
function simplified(item) {
  if (!item.members) return item;
  item.members = item.members.map(simplified);
  if (item.members.length > 1) return item;
  const [member] = item.members;
  member.label = member.label ? `${item.label}.${member.label}` : item.label;
  return member;
}

function summarize(item, parent) {
  Object.assign(item, { parent, depth: parent ? parent.depth + 1 : -1 });
  if (!item.members) return [item.layer];
  item.layers = item.members.flatMap((member) => summarize(member, item));
  return item.layers;
}

function groupLayers() {
  assignPaths();
  const root = { members: [], isOpen: true };
  const open = [root];
  for (const layer of layers) {
    let depth = 0;
    while (depth < layer.path.length && open[depth + 1]?.label === layer.path[depth]) ++depth;
    open.length = depth + 1;
    for (const label of layer.path.slice(depth)) {
      const group = { label, members: [], isOpen: false };
      open.at(-1).members.push(group);
      open.push(group);
    }
    layer.item = { layer, layers: [layer], label: "" };
    open.at(-1).members.push(layer.item);
  }
  root.members = root.members.map(simplified);
  summarize(root, null);
  return root;
}

const groupsBelow = (group) =>
  group.members.filter((item) => item.members).flatMap((item) => [item, ...groupsBelow(item)]);

const visibleItems = (group) =>
  group.members.flatMap((item) => (item.isOpen ? [item, ...visibleItems(item)] : [item]));

/** Opens a level at a time, for as long as the rows stay few. */
function openOverview(root) {
  const mostRows = 80;
  let rows = root.members.length;
  for (let level = root.members; level.length; level = level.flatMap((group) => group.members)) {
    level = level.filter((item) => item.members);
    rows += sum(level.map((group) => group.members.length));
    if (rows > mostRows) return;
    for (const group of level) group.isOpen = true;
  }
}

function reveal(layer) {
  for (let group = layer.item.parent; group; group = group.parent) group.isOpen = true;
}

