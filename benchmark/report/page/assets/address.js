// Every choice on the page is in its address, `#section?name=value`, so that a reload, Back and a link keep it.

const views = [];
let place = "";
let choices = new URLSearchParams();
let followsPlace = true;

const choice = (name) => choices.get(name);

/** Record choices that were made at `control`. A null drops one. */
function choose(control, changes, replace = false) {
  for (const [name, value] of Object.entries(changes)) {
    choices.delete(name);
    for (const each of [value ?? []].flat()) choices.append(name, each);
  }
  place = control.closest("article[id], section[id]")?.id ?? place;
  followsPlace = false;
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(place));
  showViews();
}

function addressOf(id) {
  return `#${id}${choices.size ? `?${choices}` : ""}`;
}

/** Call `show` now, and whenever a choice changes whose name starts with one of `prefixes`. */
function view(prefixes, show) {
  views.push({ prefixes, show, shown: null });
}

/** A section that has a data file. `show` gets the data, and a test of whether a later call has overtaken it. */
function section(id, prefixes, show) {
  const root = byId(id);
  let latest = 0;
  if (!root) return;
  view(prefixes, async () => {
    const turn = ++latest;
    root.ariaBusy = true;
    try {
      await show(await load(root.dataset.source), () => turn !== latest);
    } catch (error) {
      root.querySelector(":scope > .problems")?.remove();
      root.firstElementChild.after(element("p", { className: "problems" }, error.message));
    }
    if (turn === latest) root.ariaBusy = false;
  });
}

function showViews() {
  for (const one of views) {
    const own = JSON.stringify([...choices].filter(([name]) => one.prefixes.some((start) => name.startsWith(start))));
    if (own !== one.shown) one.show();
    one.shown = own;
  }
}

function goToPlace() {
  if (followsPlace) byId(place)?.scrollIntoView();
}

function readAddress() {
  const [id, query] = location.hash.slice(1).split(/\?(.*)/s);
  const before = place;
  [place, choices] = [id, new URLSearchParams(query)];
  showViews();
  if (place === before) return;
  followsPlace = true;
  if (place) goToPlace();
  else scrollTo(0, 0);
}

view(["sort_board"], () => document.querySelectorAll("table[id^=board_]").forEach(sortable));

view(["open_"], () => {
  for (const details of document.querySelectorAll("details[id]")) {
    const key = `open_${details.id}`;
    details.atFirst ??= details.open;
    details.open = choice(key) === null ? details.atFirst : choice(key) === "1";
    details.firstElementChild.onclick = (event) => {
      event.preventDefault();
      choose(details, { [key]: details.open === details.atFirst ? Number(!details.open) : null });
    };
  }
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  [place, followsPlace] = [link.hash.slice(1), true];
  history.pushState(null, "", addressOf(place));
  goToPlace();
});
for (const name of ["wheel", "touchmove", "keydown", "pointerdown"]) {
  addEventListener(name, () => { followsPlace = false; }, { passive: true });
}
addEventListener("popstate", readAddress);
addEventListener("DOMContentLoaded", () => {
  history.scrollRestoration = "manual";
  // Sections fill in later and push each other down, so the place is held until the reader moves.
  new ResizeObserver(goToPlace).observe(document.body);
  readAddress();
  load(byId("outdated").dataset.source).then((text) => {
    Object.assign(byId("outdated"), { textContent: text, hidden: !text });
  }, () => {});
});
