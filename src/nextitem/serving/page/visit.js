const $ = (id) => document.getElementById(id);
const visit = [];
const newest = new Map();
let key = "";
let ranks = new Map();
let isDiversitySet = false;

// Text is only ever appended as text nodes, so that a title cannot become markup.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children.filter(Boolean));
  return node;
}

// JavaScript rounds integers past 2^53, so ids are kept as they were written.
const idsAsText = (name, value, context) =>
  name === "item" && typeof value === "number" ? (context?.source ?? String(value)) : value;

// Resolves to nothing if the request failed, or if a newer one has been sent.
async function ask(path, body) {
  const ticket = Symbol();
  newest.set(path, ticket);
  try {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
      body: body && JSON.stringify(body),
    });
    const answer = JSON.parse(await response.text(), idsAsText);
    if (newest.get(path) !== ticket) return;
    $("unlock").hidden = response.status !== 401;
    if (response.status === 401) return report(key && "That key is wrong.");
    report(answer.error);
    return response.ok ? answer : undefined;
  } catch {
    report("The server did not answer.");
  }
}

function report(problem) {
  $("problem").hidden = !problem;
  $("problem").textContent = problem ?? "";
}

const nameOf = (entry) => entry.title ?? entry.item;

function card(entry, details, aside) {
  const heading = element("span", "heading", element("bdi", "title", nameOf(entry)), entry.title && element("bdi", "id", entry.item));
  const button = element("button", "card", element("span", "body", heading, ...details), aside);
  button.title = nameOf(entry);
  button.onclick = () => {
    visit.push(entry);
    recommend();
  };
  return element("li", "", button);
}

function reasonsOf({ reasons }) {
  if (!reasons) return [];
  const causes = reasons.history.flatMap((cause, place) => [place ? " and " : "Because of ", element("bdi", "cause", nameOf(cause))]);
  const signals = Object.entries(reasons.signals).filter(([, weight]) => weight >= 0.05).slice(0, 3);
  const chips = signals.map(([signal, weight]) => element("span", "chip signal", `${signal} +${weight.toFixed(1)}`));
  return [element("span", "details", causes.length && element("span", "causes", ...causes), ...chips)];
}

function movement(item, rank) {
  if (!ranks.size || ranks.get(item) === rank) return "";
  if (!ranks.has(item)) return element("span", "move up", "new");
  const gain = ranks.get(item) - rank;
  return element("span", gain > 0 ? "move up" : "move", `${gain > 0 ? "↑" : "↓"} ${Math.abs(gain)}`);
}

function step(entry, place) {
  const remove = element("button", "quiet", "×");
  remove.ariaLabel = `Remove ${nameOf(entry)}`;
  remove.onclick = () => {
    visit.splice(place, 1);
    recommend();
  };
  return element("li", "", element("bdi", "", nameOf(entry)), remove);
}

async function recommend() {
  $("visit").replaceChildren(...visit.map(step));
  $("empty").hidden = visit.length > 0;
  $("clear").hidden = visit.length === 0;
  const answer = await ask("recommend", {
    items: visit.map((entry) => entry.item),
    exclude_seen: JSON.parse($("seen").value),
    diversity: isDiversitySet ? $("diversity").valueAsNumber : null,
    explain: true,
  });
  if (!answer) return;
  const results = answer.recommendations;
  $("next-heading").textContent = answer.fallback ? "Most popular" : "Recommended next";
  $("next").replaceChildren(...results.map((result, rank) => card(result, reasonsOf(result), movement(result.item, rank))));
  ranks = new Map(results.map((result, rank) => [result.item, rank]));
}

async function search() {
  const answer = await ask("search", { text: $("search").value, k: 12 });
  if (!answer) return;
  const tagsOf = ({ tags }) => element("span", "details", ...tags.slice(0, 4).map((tag) => element("bdi", "chip", tag)));
  $("found").replaceChildren(...answer.items.map((entry) => card(entry, [tagsOf(entry)])));
  $("none-found").hidden = answer.items.length > 0;
}

async function start() {
  const about = await ask("model");
  if (!about) return;
  const count = (number) => number.toLocaleString("en");
  const items = about.available < about.items ? `${count(about.available)} of ${count(about.items)} items available` : `${count(about.items)} items`;
  $("about").textContent = `${about.model} · ${items} · trained ${about.trained_at.slice(0, 10)} · version ${about.model_version}`;
  $("diversity-control").hidden = !about.has_vectors;
  if (about.exclude_seen) $("seen").value = "true";
  document.querySelector("main").hidden = false;
  await Promise.all([search(), recommend()]);
}

$("search").oninput = search;
$("seen").onchange = recommend;
$("diversity").onchange = () => {
  isDiversitySet = true;
  recommend();
};
$("clear").onclick = () => {
  visit.length = 0;
  ranks.clear();
  recommend();
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  start();
};
start();
