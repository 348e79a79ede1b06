"use strict";
// The data's tuples are those of fer/reporting/review. Users' text enters the page only as text.
const CARDS_PER_PAGE = 120, ANSWERS_PER_CARD = 5, EVERY_METHOD = "all";
const data = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("filters"), cards = document.getElementById("cards");
const filters = form.elements;

const samples = data.samples.map(([id, subject, [truth, tags], notes], at) =>
  ({ at, id, subject, truth, tags, notes: [data.frames[at], ...notes].filter(Boolean) }));
const methods = data.methods.map((method) => ({
  ...method,
  answers: method.answers.map(([sample, error, wrong, seeds, [text, tags]]) =>
    ({ sample, error, wrong, seeds, text, tags, method: method.label })),
}));

// Albums are large, so each is parsed when it is first shown.
const albumElements = document.querySelectorAll("script.album"), albums = [];
const album = (at) => (albums[at] ??= JSON.parse(albumElements[at].textContent));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function offer(select, values) {
  const order = new Intl.Collator("en", { numeric: true }).compare;
  const options = [...new Set(values)].filter(Boolean).sort(order);
  select.append(new Option("All", ""));
  for (const value of options) select.append(new Option(value, value));
  select.parentElement.hidden = !options.length;
}

// A case is a sample with the answers of the chosen methods, the worst first.
function casesOf(chosen) {
  const bySample = new Map();
  for (const answer of chosen.flatMap((method) => method.answers)) {
    if (!bySample.has(answer.sample)) bySample.set(answer.sample, []);
    bySample.get(answer.sample).push(answer);
  }
  const worstFirst = (a, b) => b.error - a.error;
  return Array.from(bySample, ([at, answers]) => ({
    sample: samples[at],
    answers: answers.sort(worstFirst),
    error: answers.reduce((sum, answer) => sum + answer.error, 0) / answers.length,
    wrong: answers.filter((answer) => answer.wrong).length,
  })).sort(worstFirst);
}

function filtered(cases) {
  const [truth, answer, subject, outcome, search] =
    ["truth", "answer", "subject", "outcome", "search"].map((name) => filters[name].value);
  const part = search.trim().toLowerCase();
  return cases.filter(({ sample, answers, wrong }) =>
    (!truth || sample.tags.includes(truth)) &&
    (!answer || answers.some(({ tags }) => tags.includes(answer))) &&
    (!subject || sample.subject === subject) &&
    (!outcome || (outcome === "wrong") === (wrong > 0)) &&
    sample.id.toLowerCase().includes(part));
}

function picture(sample, [title, at, context]) {
  const address = album(at)[sample.at];
  if (!address) return [];
  const image = Object.assign(new Image(), { src: address, alt: `${title} of ${sample.id}` });
  return element("figure", "", image, element("figcaption", "", title + (context ? " (not an input)" : "")));
}

function answerLine({ method, text, wrong, seeds }, named) {
  const isWrong = data.exact && wrong > 0;
  const luck = isWrong && seeds > 1 ? ` wrong in ${wrong} of ${seeds} seeds` : "";
  return element("p", `answer ${isWrong ? "wrong" : ""}`,
    `${named ? method : "Predicted"}: `, element("b", "", text), element("small", "", luck));
}

function card({ sample, answers, wrong }) {
  const named = view.chosen.length > 1, notes = [...sample.notes];
  if (named && data.exact) notes.unshift(`wrong in ${wrong} of ${answers.length} methods`);
  if (sample.subject) notes.unshift(`subject ${sample.subject}`);
  return element("article", data.exact ? (wrong ? "wrong" : "correct") : "",
    element("div", "pictures", ...view.slots.flatMap((slot) => picture(sample, slot))),
    element("p", "truth", "True: ", element("b", "", sample.truth)),
    ...answers.slice(0, ANSWERS_PER_CARD).map((answer) => answerLine(answer, named)),
    element("p", "id", sample.id),
    ...notes.map((note) => element("p", "note", note)));
}

const view = { chosen: [], slots: [], source: "", cases: [], shown: [], page: 0 };

function chooseMethod() {
  const choice = filters.method.value;
  view.chosen = choice === EVERY_METHOD ? methods : [methods[choice]];
  const pictured = view.chosen.find((method) => method.slots.length);
  view.slots = pictured?.slots ?? [];
  view.source = pictured && view.chosen.length > 1 ? `; pictures of ${pictured.label}` : "";
  if (view.chosen.every((method) => method.outside)) view.source = "; outside predictions have no pictures";
  view.cases = casesOf(view.chosen);
  cards.style.setProperty("--card", `${Math.max(Math.min(view.slots.length, 6) * 116 + 20, 190)}px`);
}

function show(page) {
  view.page = page;
  const start = page * CARDS_PER_PAGE, part = view.shown.slice(start, start + CARDS_PER_PAGE);
  const number = (count) => count.toLocaleString("en");
  const errors = data.exact ? `, ${number(view.shown.filter((one) => one.wrong).length)} wrong` : "";
  filters.count.value = part.length
    ? `${number(start + 1)} to ${number(start + part.length)} of ${number(view.shown.length)}${errors}${view.source}`
    : "No sample passes these filters";
  filters.previous.disabled = page === 0;
  filters.next.disabled = start + part.length === view.shown.length;
  cards.replaceChildren(...part.map(card));
  const top = cards.offsetTop - form.offsetHeight - 14;
  if (scrollY > top) scrollTo(0, top);
}

function applyFilters() {
  history.replaceState(null, "", `#${new URLSearchParams(new FormData(form))}`);
  view.shown = filtered(view.cases);
  show(0);
}

methods.forEach((method, at) => filters.method.append(new Option(method.label, at)));
if (methods.length > 1) filters.method.append(new Option("All methods", EVERY_METHOD));
offer(filters.truth, samples.flatMap((sample) => sample.tags));
offer(filters.answer, methods.flatMap((method) => method.answers.flatMap((answer) => answer.tags)));
offer(filters.subject, samples.map((sample) => sample.subject));
for (const select of form.querySelectorAll("select")) {
  select.addEventListener("change", () => {
    if (select === filters.method) chooseMethod();
    applyFilters();
  });
}
filters.search.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
filters.previous.addEventListener("click", () => show(view.page - 1));
filters.next.addEventListener("click", () => show(view.page + 1));
// The address keeps the filters, for a reload or a bookmark.
for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
  const filter = filters.namedItem(name);
  if (filter) filter.value = value;
  if (filter?.selectedIndex === -1) filter.selectedIndex = 0;
}
chooseMethod();
applyFilters();
