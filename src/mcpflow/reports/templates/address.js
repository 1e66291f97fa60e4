// The address holds the filters and the open result, as in #stage=behavior&open=…, and the page is drawn from it alone.
// Each opened result is one entry of the history, whose state counts how many lie above the list.
const FIELDS = ["search", "verdict", "stage", "run"];
const byId = new Map(results.map((result) => [result.id, result]));
let opened;

function addressOf(result) {
  const pairs = [...FIELDS.map((name) => [name, filters.elements[name].value]), ["open", result?.id]];
  return `#${new URLSearchParams(pairs.filter(([, value]) => value))}`.replaceAll("%2F", "/");
}

function followAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of FIELDS) {
    const field = filters.elements[name];
    field.value = given.get(name) ?? "";
    if (field.selectedIndex < 0) field.value = ""; // a choice that this report does not have
  }
  applyFilters();
  const result = byId.get(given.get("open"));
  if (result && !history.state) {
    // Someone followed a link to it: put the list beneath, for Back and Close to lead to.
    history.replaceState(null, "", addressOf());
    history.pushState({ depth: 1 }, "", addressOf(result));
  }
  const changed = result !== opened;
  opened = result;
  if (!result) dialog.close();
  else if (changed) showDetails(result, problemsOf(result));
}

function openResult(result) {
  history.pushState({ depth: (history.state?.depth ?? 0) + 1 }, "", addressOf(result));
  followAddress();
}

// Going back takes a moment, and what the reader does meanwhile must not be undone when it ends.
let closing = null;
function closeDetails() {
  if (!opened) return;
  opened = undefined;
  closing = {};
  dialog.close();
  history.go(-history.state.depth);
}

addEventListener("popstate", () => {
  if (!closing) return followAddress();
  const { next } = closing;
  closing = null;
  history.replaceState(null, "", addressOf());
  if (next) openResult(next);
});
addEventListener("pageshow", followAddress);
followAddress();

filters.addEventListener("input", () => {
  applyFilters();
  if (!closing) history.replaceState(null, "", addressOf());
});

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-result]");
  const selecting = opener?.tagName === "DIV" && getSelection().containsNode(opener, true) && String(getSelection());
  if (!opener || selecting) return;
  if (closing) closing.next = results[opener.dataset.result];
  else openResult(results[opener.dataset.result]);
});

document.getElementById("close").addEventListener("click", closeDetails);
dialog.addEventListener("cancel", closeDetails);
dialog.addEventListener("close", () => dialog.open || closeDetails()); // a browser may skip "cancel"

// A drag that selects text can start or end outside the dialog, and that too counts as a click on the backdrop.
function isOutside({ clientX: x, clientY: y }) {
  const box = dialog.getBoundingClientRect();
  return x < box.left || x > box.right || y < box.top || y > box.bottom;
}
let pressedOutside = false;
dialog.addEventListener("pointerdown", (event) => (pressedOutside = isOutside(event)));
dialog.addEventListener("click", (event) => event.target === dialog && pressedOutside && isOutside(event) && closeDetails());
