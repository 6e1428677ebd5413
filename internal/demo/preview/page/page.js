// Swaps in the panes that the server renders, and tells it what the person does.
"use strict";

const $ = (id) => document.getElementById(id);
const place = { channel: "", thread: "" };
const shown = {};
let poll = new AbortController();
// asked is set from an action until its answer is shown, and answered is when that was.
let asked = false, answered = 0;
// Nothing is redrawn while a pointer is down, or the click would land on something else.
let released = Promise.resolve();

function complain(text) {
  $("problem").textContent = text;
  $("problem").showPopover();
}

async function act(action) {
  asked = action.do !== "home" && action.do !== "close";
  const response = await fetch("act", { method: "POST", body: JSON.stringify({ channel: place.channel, ...action }) });
  if (!response.ok) complain(await response.text());
}

// show redraws a pane, and returns the messages that are new in it. A pane opens at its top.
function show(id, html) {
  if (shown[id] === html) return [];
  const pane = $(id), opening = !shown[id], known = new Set([...pane.children].map((child) => child.dataset.key));
  const followsEnd = pane.scrollTop > 0 && pane.scrollHeight - pane.scrollTop - pane.clientHeight < 4;
  const focused = document.activeElement, around = pane.contains(focused) && focused.closest("[data-place]");
  const wanted = document.createElement("template");
  wanted.innerHTML = shown[id] = html;
  morph(pane, wanted.content);
  if (around && !focused.isConnected) (around.isConnected ? around : pane).querySelector("button")?.focus({ preventScroll: true });
  if (opening) {
    pane.scrollTop = 0;
    return [];
  }
  if (asked && pane.querySelector(".home")) {
    // The Home tab has the answer to a click at its top.
    asked = false;
    pane.scrollTop = 0;
  } else if (followsEnd) pane.scrollTop = pane.scrollHeight;
  return [...pane.querySelectorAll("article")].filter((article) => !known.has(article.dataset.key));
}

// reveal brings the start of an answer into view. Its further pages, which follow at once, leave it there.
function reveal(added) {
  const mention = added.find((article) => article.dataset.from === "you" && $("messages").contains(article));
  if (mention) return go({ thread: mention.dataset.place });
  const answer = added.find((article) => article.dataset.from !== "you" &&
    (asked || article.matches(".ephemeral") && Date.now() - answered > 2000));
  if (!answer) return;
  asked = false;
  answered = Date.now();
  if (!answer.offsetParent) {
    // On a narrow screen the thread covers the channel.
    document.body.classList.remove("threaded");
    go({});
  }
  answer.scrollIntoView({ block: "start" });
}

function showModal(html) {
  const modal = $("modal");
  show("modal", html);
  if (!html) modal.close();
  else if (!modal.open) modal.showModal();
}

async function follow() {
  for (let version = ""; ;) {
    const signal = (poll = new AbortController()).signal;
    try {
      const response = await fetch("panes?" + new URLSearchParams({ ...place, version }), { signal });
      if (!response.ok) throw new Error(await response.text());
      const panes = await response.json();
      await released;
      if (signal.aborted) continue;
      version = panes.version;
      const { modal, ...others } = panes.html;
      document.body.classList.toggle("threaded", others.thread !== "");
      document.body.classList.toggle("at-home", place.channel === "home");
      const added = Object.entries(others).flatMap(([id, html]) => show(id, html));
      showModal(modal);
      reveal(added);
    } catch (error) {
      if (signal.aborted) continue;
      complain("The preview has stopped: " + error.message);
      await new Promise((resume) => setTimeout(resume, 3000));
    }
  }
}

function go({ channel = place.channel, thread = "" }) {
  if (channel !== place.channel) show("messages", "");
  if (thread !== place.thread) shown.thread = "";
  Object.assign(place, { channel, thread });
  asked = false;
  poll.abort();
  if (channel === "home") act({ do: "home" });
}

function valueOf(control) {
  if (!control.matches(".choices")) return control.value;
  return [...control.querySelectorAll(":checked")].map((box) => box.value).join("\n");
}

function choose(control) {
  if (control.dataset.confirm && !confirm(control.dataset.confirm)) return;
  act({ do: "choose", on: control.closest("[data-place]").dataset.place, control: control.dataset.control, value: valueOf(control) });
}

function send(value, on) {
  act({ do: "type", on, value });
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("button, a[data-thread]");
  if (!target || target.type === "submit") return;
  event.preventDefault();
  const data = target.dataset;
  if ("control" in data) choose(target);
  else if ("close" in data) act({ do: "close" });
  else if ("suggest" in data) send(data.suggest);
  else go(data);
});

document.addEventListener("change", (event) => {
  const control = event.target.closest("[data-control]");
  // As in Slack, typed text goes to the app on Enter or with the form, and not when its field is left.
  if (control && !control.matches("input, textarea")) choose(control);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("[data-dispatches]")) return;
  event.preventDefault();
  choose(event.target);
});

document.addEventListener("pointerdown", () => {
  released = new Promise((resume) => {
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(resume), { once: true });
    setTimeout(resume, 2000); // a menu may keep the release to itself
  });
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.dataset.view) {
    const inputs = [...form.querySelectorAll("[data-control]:not(button)")];
    act({ do: "submit", values: Object.fromEntries(inputs.map((c) => [c.dataset.control, valueOf(c)])) });
  } else {
    send(form.elements.text.value, form.id === "reply" ? place.thread : "");
    form.reset();
  }
});

$("modal").addEventListener("cancel", (event) => {
  event.preventDefault();
  act({ do: "close" });
});

follow();
