// The pieces of a page. Text only ever goes in as text nodes.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(3)) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const tip = (text) => svg("title", {}, text);
const soft = (text) => html("p", {class: "soft"}, text);
const card = (title, ...children) => html("section", {class: "card"}, html("h2", {}, title), children);
const figure = (label, value, note) =>
  html("div", {class: "figure"}, soft(label), html("b", {}, value), note && soft(note));

const format = (text) => (value) => (value === undefined || value === null ? "–" : text(value));
const plain = format(String);
const count = format((value) => value.toLocaleString("en"));
const tenths = format((value) => value.toFixed(1));
const ratio = format((value) => `${value.toFixed(3)}×`);
const percent = format((share) =>
  `${share > 0 && share < 0.1 ? (100 * share).toPrecision(3) : (100 * share).toFixed(1)}%`);
const bytes = format((size) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  const scaled = size / 1024 ** power;
  return `${scaled >= 100 ? Math.round(scaled) : Number(scaled.toPrecision(3))} ${units[power]}`;
});
const shortened = (text, length) =>
  ([...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);

// No colour is near the one that marks what moves.
const HUES = [[214, 68], [168, 58], [268, 52], [46, 78], [322, 46], [96, 42], [192, 66], [232, 20]];
const shade = (index, lightness) => {
  const [hue, saturation] = HUES[index % HUES.length];
  return `hsl(${hue} ${saturation}% ${lightness}%)`;
};

// A colour a node while they are few, and then one a zone, in shades. Colours follow `everyone`, so
// that a node keeps its own when another joins or leaves.
function palette(everyone) {
  const zones = [...new Set(everyone.map((node) => node.zone))].sort();
  const byNode = everyone.length <= HUES.length;
  const byZone = !byNode && zones.length > 1 && zones.length <= HUES.length;
  const places = new Map(everyone.map((node, index) => [node.id, index]));
  const names = byNode ? everyone.map((node) => node.id) : byZone ? zones.map((zone) => `zone ${zone}`) : [];
  return {
    of(node) {
      if (!node) return "var(--line)";
      const place = places.get(node.id);
      if (byNode) return shade(place, 52);
      return shade(byZone ? zones.indexOf(node.zone) : place, 44 + (place * 7) % 19);
    },
    legend: () => html("div", {class: "legend soft"}, names.map((name, index) =>
      html("span", {}, html("i", {style: `background: ${shade(index, 52)}`}), shortened(name, 24)))),
  };
}

function point(turn, radius) {
  const angle = 2 * Math.PI * turn;
  return [radius * Math.sin(angle), -radius * Math.cos(angle)].map((value) => value.toFixed(2));
}

// In two halves, as one SVG arc cannot be a whole circle.
function sector(from, to, inner, outer) {
  const middle = (from + to) / 2;
  const arc = (radius, sweep, turn) => `A${radius},${radius} 0 0 ${sweep} ${point(turn, radius)}`;
  return `M${point(from, outer)}${arc(outer, 1, middle)}${arc(outer, 1, to)}` +
    `L${point(to, inner)}${arc(inner, 0, middle)}${arc(inner, 0, from)}Z`;
}
const spoke = (turn, inner, outer) => `M${point(turn, inner)}L${point(turn, outer)}`;

const [KEYS, INNER, OUTER, MOVED, SCALE] = [122, 144, 176, 181, 208];

function drawArcs(arcs, nodes, colours) {
  const end = (index) => (index < 0 ? 0 : arcs.ends?.[index] ?? (index + 1) / arcs.owners.length);
  const tokens = (arcs.ends ?? []).slice(0, -1);
  return [
    arcs.owners.map((owner, index) =>
      svg("path", {class: "arc", d: sector(end(index - 1), Math.min(end(index) + 0.0003, 1), INNER, OUTER),
        fill: colours.of(nodes[owner])}, tip(nodes[owner]?.id ?? "no owner"))),
    svg("path", {class: "tick", d: tokens.map((turn) => spoke(turn, INNER - 6, INNER - 1)).join("")}),
  ];
}

// One path, so that neighbouring slices show no seam.
function drawMoved(slices) {
  const tallest = Math.max(...slices);
  const bar = (part, index) => (part > 0 ? sector(index / slices.length, (index + 1) / slices.length,
    MOVED, MOVED + Math.max(1.5, 22 * part / tallest)) : "");
  return tallest > 0 && svg("path", {class: "moved", d: slices.map(bar).join("")});
}

function drawKey(key, index, nodes, colours) {
  const [cx, cy] = point(key.at, KEYS - 13 * (index % 2));
  const owner = nodes[key.owner]?.id ?? "no owner";
  return svg("g", {}, tip(`${key.key}: ${key.was ? `${key.was} → ` : ""}${owner}`),
    svg("circle", {class: "key", cx, cy, r: 4.5, fill: colours.of(nodes[key.owner])}),
    key.was && svg("circle", {class: "halo", cx, cy, r: 7}));
}

function ringPicture(scene, nodes, colours, headline, caption) {
  const marks = Array.from({length: 16}, (_, index) => index / 16);
  const labels = ["0", "¼", "½", "¾"].map((text, index) => {
    const [x, y] = point(index / 4, SCALE + 14);
    return svg("text", {x, y, dy: 4, "text-anchor": "middle"}, text);
  });
  const notes = [
    !scene.arcs ? "No ranges: neighbouring hashes go to different nodes."
      : scene.arcs.ends ? "Arcs are ranges, by primary; ticks are tokens."
        : `The primary at ${count(scene.arcs.owners.length)} evenly spaced hashes.`,
    "Dots are sample keys, circled if they move.",
    scene.moved?.some(Boolean) &&
      `Orange: owners change, for up to ${percent(Math.max(...scene.moved))} of a degree.`,
  ];
  return [
    svg("svg", {class: "ring", viewBox: "-232 -232 464 464", role: "img", "aria-label": `${headline} ${caption}`},
      svg("circle", {class: "rule", r: SCALE}),
      svg("path", {class: "tick", d: marks.map((turn) => spoke(turn, SCALE - 3, SCALE + 3)).join("")}),
      labels,
      scene.arcs ? drawArcs(scene.arcs, nodes, colours)
        : svg("circle", {class: "rule", r: (INNER + OUTER) / 2, "stroke-width": OUTER - INNER}),
      scene.moved && drawMoved(scene.moved),
      scene.keys.map((key, index) => drawKey(key, index, nodes, colours)),
      svg("text", {class: "headline", y: 4, "text-anchor": "middle"}, headline),
      svg("text", {class: "caption", y: 26, "text-anchor": "middle"}, caption)),
    colours.legend(),
    soft(notes.filter(Boolean).join(" ")),
  ];
}

// A bar is {node, value, before, marked}, with values over the fair share. Few bars keep their order
// and names. Many are sorted, and past a thousand evenly thinned, keeping both ends.
function barPicture(all, colours) {
  const [LEFT, RIGHT, TOP, BOTTOM, MOST] = [40, 552, 16, 170, 1000];
  const named = all.length <= 12;
  const sorted = named ? all : [...all].sort((a, b) => b.value - a.value);
  const bars = sorted.length <= MOST ? sorted
    : Array.from({length: MOST}, (_, index) => sorted[Math.round(index * (all.length - 1) / (MOST - 1))]);
  const highest = bars.reduce((most, bar) => Math.max(most, bar.value, named ? bar.before ?? 0 : 0), 1.25);
  const step = highest <= 1.5 ? 0.25 : 2 ** Math.ceil(Math.log2(highest / 5));
  const y = (value) => BOTTOM - (BOTTOM - TOP) * value / highest;
  const pitch = (RIGHT - LEFT) / Math.max(bars.length, 1);
  const width = named ? Math.min(0.7 * pitch, 72) : pitch > 3 ? pitch - 0.8 : pitch + 0.4;
  const middle = (index) => LEFT + pitch * (index + 0.5);
  const level = (value, kind) => svg("line", {class: kind, x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value)});
  const label = (x, at, text, anchor, kind = "") => svg("text", {x, y: at, "text-anchor": anchor, class: kind}, text);
  const end = (bar) => `${shortened(bar.node.id, 22)} ${ratio(bar.value)}`;

  return svg("svg", {class: "bars", viewBox: "0 0 560 204", role: "img", "aria-label": "Load over fair share"},
    Array.from({length: Math.floor(highest / step) + 1}, (_, index) =>
      [level(index * step, "rule"), label(LEFT - 6, y(index * step) + 4, `${index * step}×`, "end")]),
    bars.map((bar, index) => [
      svg("rect", {class: "bar", x: middle(index) - width / 2, width, y: y(bar.value), height: BOTTOM - y(bar.value),
        fill: colours.of(bar.node)},
      tip(`${bar.node.id}: ${ratio(bar.value)} its share${bar.before ? `, ${ratio(bar.before)} before` : ""}`)),
      named && bar.before > 0 && svg("line", {class: "before", x1: middle(index) - width / 2 - 3,
        x2: middle(index) - width / 4, y1: y(bar.before), y2: y(bar.before)}),
      named && label(middle(index), BOTTOM + 15, shortened(bar.node.id, Math.floor(pitch / 6.6)), "middle",
        bar.marked ? "marked" : ""),
      named && label(middle(index), BOTTOM + 29, `${bar.value.toFixed(2)}×`, "middle"),
      !named && bar.marked && svg("path", {class: "marked", d: `M${middle(index)},${BOTTOM + 2}l4,7h-8Z`}),
    ]),
    level(1, "fair"),
    !named && [label(LEFT, BOTTOM + 24, end(bars[0]), "start"), label(RIGHT, BOTTOM + 24, end(bars.at(-1)), "end"),
      label((LEFT + RIGHT) / 2, BOTTOM + 24, `${count(all.length)} nodes`, "middle")]);
}

// A column is [heading, a row's value, its format]. One with no values is left out.
function table(title, rows, columns) {
  const MOST = 200;
  const listed = rows.slice(0, MOST);
  const shown = columns.filter(([, value]) => listed.some((row) => (value(row) ?? "") !== ""));
  const kind = (text) => (text ? {} : {class: "text"});
  return rows.length > 0 && card(title,
    html("div", {class: "scroll"}, html("table", {},
      html("tr", {}, shown.map(([heading, , text]) => html("th", kind(text), heading))),
      listed.map((row) => html("tr", {class: row.current ? "current" : ""},
        shown.map(([, value, text]) => html("td", kind(text), (text ?? plain)(value(row)))))))),
    rows.length > MOST && soft(`The first ${MOST} are shown; --json has more.`));
}

// Buttons of which one is pressed. A choice is [value, label].
function switcher(name, choices, chosen, choose) {
  return html("div", {class: "switch", role: "group", "aria-label": name}, choices.map(([value, label]) => {
    const button = html("button", {value, "aria-pressed": value === chosen}, label);
    button.addEventListener("click", () => {
      press(button.parentNode, value);
      choose(value);
    });
    return button;
  }));
}

function press(group, value) {
  for (const button of group.children) button.setAttribute("aria-pressed", button.value === value);
}
