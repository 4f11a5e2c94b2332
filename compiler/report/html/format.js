// The data, and ways to show it. Names from the model reach the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const { layers, report } = data;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child !== null) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(id, ...children) {
  const node = document.getElementById(id);
  node.replaceChildren();
  return filled(node, {}, children);
}

const quiet = (text) => html("span", { class: "quiet" }, text);
const number = (value) => String(Number(value.toPrecision(3)));
const percent = (share) => `${number(100 * share)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const decibels = (value) => (value >= 200 ? "exact" : `${value.toFixed(1)} dB`);
const duration = (ms) => (ms < 1 ? `${number(1000 * ms)} \u00b5s` : `${number(ms)} ms`);
const sum = (values) => values.reduce((total, value) => total + value, 0);

const precisionTag = (name) => html("span", { class: `tag ${name}` }, name);
const backendTag = (name) =>
  html("span", { class: `tag ${name === report.backend ? "delegate" : "fallback"}` }, name);

