
// The two pages, laid out from the data that `ringside` wrote beside this script.
const data = JSON.parse(document.getElementById("data").textContent);
const report = data.report;
const duties = report.replicas > 1 ? [["copies", "All copies"], ["primaries", "Primaries"]] : [["copies", "Keys"]];

const heading = (title, ...facts) => {
  document.title = `${title} · Ringside`;
  return html("header", {}, html("h1", {}, title), soft([...facts, `${count(report.nodes)} nodes`,
    `strategy ${report.strategy}`, `${count(report.tokens)} tokens`, `replicas: ${report.replicas}`].join(" · ")));
};
const leastText = (figures, key) =>
  `even shares take ${percent((figures.stays_uneven ? figures.least_from_even : figures.least)[key])}`;
const notice = (text, kind = "") => html("p", {class: `card notice ${kind}`}, text);
const columns = (...children) => html("div", {class: "columns"}, children);
const stack = (...children) => html("div", {class: "stack"}, children);

function loadCard(title, bars, balance, colours) {
  const summary = balance ? ` · fullest ${ratio(balance.max_over_fair)} · CV ${percent(balance.cv)}` : "";
  return card([title, html("span", {class: "soft"}, ` over fair share (dashed)${summary}`)], barPicture(bars, colours));
}

function planFigures() {
  const moved = (label, key) => report.least && figure(label,
    percent(report[key]) + (report.data_bytes ? ` · ${bytes(report[`${key}_bytes`])}` : ""),
    `${leastText(report, key)} · hash % N ${percent(report.modulo[key])}`);
  const fullest = (label, duty) => {
    const [before, after] = [report.balance.before?.[duty], report.balance.after[duty]];
    return figure(label, ratio(after?.max_over_fair),
      after && shortened(after.fullest, 24) + (before ? ` · before: ${ratio(before.max_over_fair)}` : ""));
  };
  return html("div", {class: "figures"},
    report.replicas > 1 && moved("Primaries that move", "primaries_moved"),
    moved(report.replicas > 1 ? "Copies that move" : "Keys that move", "copies_moved"),
    fullest("Fullest node, over its share", "copies"),
    report.replicas > 1 && fullest("Most primaries, over its share", "primaries"));
}

function planPage() {
  const everyone = report.by_node.map((node) => ({...node, zone: (node.after ?? node.before).zone}));
  const nodes = everyone.filter((node) => node.after);
  const colours = palette(everyone);
  const isChanged = (node) => Boolean(report.least) && node.change !== "same";
  const bars = (key) => nodes.map((node) =>
    ({node, value: node.after[key], before: node.before?.[key], marked: isChanged(node)}));
  const epochs = report.previous_epoch && report.changed ? `, epoch ${report.previous_epoch} → ${report.epoch}` : "";
  const [headline, caption] = report.least ? [percent(report.copies_moved), "of the data moves"]
    : [count(report.nodes), "nodes"];
  const amount = report.data_bytes ? bytes : percent;
  const nodeTable = table("Nodes", [...everyone.filter(isChanged), ...everyone.filter((node) => !isChanged(node))], [
    ["Node", (node) => node.id], ["Zone", (node) => node.zone],
    ["Change", (node) => (isChanged(node) ? node.change : "")],
    ["Before", (node) => node.before?.share, percent], ["After", (node) => node.after?.share, percent],
    ["Sends", (node) => (node.sends_bytes ?? node.sends) || null, amount],
    ["Receives", (node) => (node.receives_bytes ?? node.receives) || null, amount],
  ]);

  return [
    heading(`Plan for ring ${report.ring}${epochs}`, !report.changed ? "nothing to change"
      : `${report.nodes_added} added, ${report.nodes_removed} removed, ${report.nodes_changed} changed`,
    ...report.settings_changed.map(({name, before, after}) => `${name}: ${plain(before)} → ${plain(after)}`)),
    report.guards.map((guard) => notice(`Apply would refuse: ${guard.message}.`, "guard")),
    planFigures(),
    columns(card("The ring afterwards", ringPicture(data.scene, nodes, colours, headline, caption)),
      stack(duties.map(([duty, title]) => loadCard(title, bars(duty === "copies" ? "over_fair" : "primary_over_fair"),
        report.balance.after[duty], colours)),
      report.least && soft("Orange marks nodes that join or change. A notch on a named bar is its load before."),
      duties.length === 1 && nodeTable)),
    columns(
      duties.length > 1 && nodeTable,
      table(`Transfers (${count(report.transfer_count)})`, report.transfers, [
        ["From", (pair) => pair.from], ["To", (pair) => pair.to],
        ["Share of keys", (pair) => pair.share, percent], ["Bytes", (pair) => pair.bytes, bytes],
      ])),
  ];
}

const barsOf = (loads, nodes, markedId) =>
  loads.map((value, index) => ({node: nodes[index], value, marked: nodes[index].id === markedId}));

// One placement under one change: the ring, with its bars below.
function viewPanel(view, changeName, duty, colours) {
  const {row, scenes} = view;
  const title = row.vnodes ? `ring, vnodes: ${count(row.vnodes)}` : row.strategy;
  const scene = scenes[changeName];
  const figures = scene?.figures ?? row;
  if (figures.error) return card(title, notice(figures.error, "guard"));

  const nodes = data.members[changeName] ?? report.by_node;
  const marked = report.changes.find((change) => change.name === changeName)?.node;
  const [headline, caption] = changeName === "none"
    ? [ratio(figures.balance[duty]?.max_over_fair), "the fullest node's share"]
    : [percent(figures[`${duty}_moved`]), `of ${report.replicas > 1 ? duty : "keys"} move`];
  const facts = [figures.least_from_even && leastText(figures, `${duty}_moved`),
    row.tokens && `${bytes(row.snapshot_bytes)} · ${tenths(row.lookup_ns)} ns a lookup`];
  return stack(
    card([title, html("span", {class: "soft"}, facts.filter(Boolean).map((fact) => ` · ${fact}`))],
      ringPicture(scene, nodes, colours, headline, caption)),
    loadCard("Load", barsOf(scene.loads[duty], nodes, marked), figures.balance[duty], colours));
}

function traceCards(duty, colours) {
  return Object.entries(data.trace_loads ?? {}).map(([measure, loads]) =>
    loadCard(`Trace ${measure}, as it is,`, barsOf(loads[duty], report.by_node), report.balance[measure][duty], colours));
}

function explorer() {
  const views = (kind) => data.views.filter((view) => view.kind === kind);
  const [sweep, strategies, [modulo]] = ["sweep", "strategies", "modulo"].map(views);
  const joiner = report.changes.find((change) => change.name === "join")?.node;
  const colours = palette([...report.by_node, ...(data.members.join ?? []).filter((node) => node.id === joiner)]);
  const state = {view: strategies.find((view) => view.row.current), change: report.changes[0]?.name ?? "none", duty: "copies"};
  const slider = html("input", {type: "range", id: "vnodes", min: 0, max: sweep.length - 1});
  const shown = html("output", {});
  const [panels, traces] = [columns(), columns()];

  function show(changes) {
    const {view, change, duty} = Object.assign(state, changes);
    const step = sweep.findIndex((other) => other.row.vnodes === view.row.vnodes);
    if (step >= 0) slider.value = step;
    shown.textContent = count(view.row.vnodes);
    press(strategySwitch, view.row.strategy);
    panels.replaceChildren(viewPanel(view, change, duty, colours), viewPanel(modulo, change, duty, colours));
    traces.replaceChildren(...traceCards(duty, colours));
  }
  const strategySwitch = switcher("Strategy", strategies.map(({row}) => [row.strategy, row.strategy]), null,
    (name) => show({view: strategies.find((view) => view.row.strategy === name)}));
  slider.addEventListener("input", () => show({view: sweep[slider.value]}));
  show({});
  return [
    html("div", {class: "card controls"}, strategySwitch,
      switcher("Change", [["none", "As it is"], ...report.changes.map(({name, summary}) => [name, summary])],
        state.change, (change) => show({change})),
      duties.length > 1 && switcher("Load", duties, state.duty, (duty) => show({duty})),
      sweep.length > 0 && html("label", {}, "vnodes", slider, shown)),
    panels,
    report.trace && traces,
  ];
}

function analyzePage() {
  const quality = [
    ["Max/fair", (row) => row.balance?.copies?.max_over_fair, ratio], ["CV", (row) => row.balance?.copies?.cv, percent],
    ["Snapshot", (row) => row.snapshot_bytes, bytes], ["ns a lookup", (row) => row.lookup_ns, tenths],
  ];
  const fullestFirst = [...report.by_node].sort((a, b) => b.over_fair - a.over_fair);
  return [
    heading(`Analysis of ring ${report.ring}`),
    notice(report.recommendation.text),
    explorer(),
    table("Strategies, and the share of copies that each change moves", report.strategies, [
      ["Strategy", (row) => row.strategy], ...quality,
      ...report.changes.map(({name, summary}) => [summary, (row) => row.changes?.[name].copies_moved, percent]),
    ]),
    columns(
      table("Virtual nodes", report.sweep, [["vnodes", (row) => row.vnodes, count], ...quality]),
      table("Nodes, fullest first", fullestFirst, [
        ["Node", (node) => node.id], ["Zone", (node) => node.zone], ["Hash space", (node) => node.share, percent],
        ["Over fair", (node) => node.over_fair, ratio], ["Keys", (node) => node.keys?.share, percent],
        ["Bytes", (node) => node.bytes?.share, percent], ["Requests", (node) => node.requests?.share, percent],
      ])),
    table("Outages, and the share of keys that lose…", report.outages, [
      ["Down", (row) => row.down], ["a copy", (row) => row.copy_down, percent],
      ["their majority", (row) => row.majority_down, percent], ["every copy", (row) => row.all_down, percent],
      ["Heirs", (row) => row.heirs, count], ["Hardest hit", (row) => row.hardest_hit], ["Its load", (row) => row.growth, ratio],
    ]),
    table("Hottest keys", report.trace?.hottest ?? [], [
      ["Key", (key) => key.label], ["Primary", (key) => key.primary], ["Requests", (key) => key.requests, count],
      ["At most", (key) => (key.at_most > key.requests ? key.at_most : null), count], ["Share", (key) => key.share, percent],
    ]),
  ];
}

fill(document.querySelector("main"), {}, data.command === "plan" ? planPage() : analyzePage());
