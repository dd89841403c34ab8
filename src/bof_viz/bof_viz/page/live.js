// Each request waits for the one before it, so a slow browser is simply sent less.
// Text from the run enters the page only as text nodes.

const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const fixed = (value, digits, unit = "") => (value === null ? "–" : value.toFixed(digits) + unit);
const brief = (text) => (/^-?\d+\.\d{5,}(e-?\d+)?$/.test(text) ? +(+text).toPrecision(3) : text);

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

function html(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

function svg(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function ticks(low, high, most, least = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = Math.max(least, power * [1, 2, 5, 10].find((m) => (high - low) / (m * power) <= most));
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => +((first + i) * step).toFixed(6));
}

function plot(chart, points, { x: [x0, x1], top, xLabel, yLabel, dots = false }) {
  const { width, height } = chart.viewBox.baseVal;
  const [left, right, bottom] = [46, width - 12, height - 34];
  const px = (x) => (left + ((x - x0) / (x1 - x0)) * (right - left)).toFixed(1);
  const py = (y) => (bottom - (y / top) * (bottom - 8)).toFixed(1);
  const at = points.map(([x, y]) => (y === null ? null : `${px(x)} ${py(y)}`));
  const centred = { "text-anchor": "middle" };
  chart.replaceChildren(
    ...ticks(0, top, height / 35).flatMap((y) => [
      svg("line", { x1: left, x2: right, y1: py(y), y2: py(y) }),
      svg("text", { x: left - 6, y: py(y), dy: 4, "text-anchor": "end" }, y),
    ]),
    ...ticks(x0, x1, 8, 1).map((x) => svg("text", { x: px(x), y: bottom + 15, ...centred }, x)),
    svg("text", { x: (left + right) / 2, y: height - 4, ...centred }, xLabel),
    svg("text", { transform: `translate(11 ${bottom / 2 + 4}) rotate(-90)`, ...centred }, yLabel),
    svg("path", { d: at.map((point, i) => point && (at[i - 1] ? "L" : "M") + point).join("") }),
    svg("path", { class: "dots", d: dots ? at.map((point) => `M${point}h0`).join("") : "" }),
  );
}

function showValves(openings) {
  $("valves").replaceChildren(
    ...openings.map((opening, index) => {
      const fill = html("div", "fill");
      fill.style.height = `${100 * opening}%`;
      return html("div", "", html("div", "track", html("span", "quiet", index + 1), fill), fixed(opening === null ? null : 100 * opening, 0, "%"));
    }),
  );
}

let shownHealth = "";
function showHealth(nodes) {
  if (shownHealth === (shownHealth = JSON.stringify(nodes))) return; // keeps selected text selected
  $("health").replaceChildren(
    ...nodes.map(({ name, level, message, values }) => {
      const pairs = Object.entries(values).map(([key, value]) => html("span", "", `${key} `, html("b", "", brief(value))));
      const cells = [[name], [html("span", `badge ${level}`, level)], [message], pairs];
      return html("tr", "", ...cells.map((content) => html("td", "", ...content)));
    }),
  );
}

function showState(rig, state) {
  const recent = { x: [-rig.recent_s, 0], xLabel: "Time on the rig's clock (s)" };
  const series = (values) => state.recent.time_s.map((time, i) => [time, values[i]]);
  $("progress").textContent = state.progress;
  $("fault").textContent = state.fault;
  $("fault").hidden = !state.fault;
  $("pressure").textContent = fixed(state.pressure_bar, 2, " bar");
  $("reward").textContent = fixed(state.recent.reward.at(-1) ?? null, 2);
  plot($("rewards"), series(state.recent.reward), { ...recent, top: 1, yLabel: "Per step" });
  plot($("pressures"), series(state.recent.pressure_bar), { ...recent, top: 1.1 * rig.supply_bar, yLabel: "Gauge (bar)" });
  showValves(state.openings);
  showHealth(state.nodes);
}

function showCurve(points) {
  const [episode, reward] = points.at(-1) ?? [0, null];
  $("score").textContent = reward === null ? "no complete episode yet" : `episode ${episode} scored ${fixed(reward, 2)}`;
  const x = [0, Math.max(episode, 5)];
  plot($("curve"), points, { x, top: 1, xLabel: "Episode", yLabel: "Mean reward per step", dots: points.length < 100 });
}

async function showPicture(number) {
  $("camera").src = `camera.jpg?${number}`;
  await $("camera").decode();
  $("camera").hidden = false;
}

function showConnection(live) {
  document.body.classList.toggle("offline", !live);
  $("status").className = `badge ${live ? "ok" : "error"}`;
  $("status").textContent = live ? "Live" : "No connection: this is the last that was seen";
}

async function watch() {
  const rig = await get("rig.json");
  for (const id of ["task", "source", "run"]) $(id).textContent = rig[id];
  document.title = `${rig.task} · Box o' Flows`;
  const shown = {};
  for (; ; await sleep(100)) {
    if (document.hidden) continue; // lets the monitor rest
    const state = await get("state.json");
    showState(rig, state);
    if (state.episodes !== shown.episodes) showCurve(await get("curve.json"));
    if (state.picture && state.picture !== shown.picture) await showPicture(state.picture);
    $("camera").hidden = !state.picture;
    $("no-camera").hidden = Boolean(state.picture);
    Object.assign(shown, state);
    showConnection(true);
  }
}

for (; ; await sleep(1000)) await watch().catch(() => showConnection(false));
