// Swaps in the panes that the server renders, and tells it what the person does.
"use strict";

const $ = (id) => document.getElementById(id);
const place = { channel: "", thread: "" };
const shown = {};
let poll = new AbortController();

function complain(text) {
  $("problem").textContent = text;
  $("problem").showPopover();
}

async function act(action) {
  const response = await fetch("act", { method: "POST", body: JSON.stringify({ channel: place.channel, ...action }) });
  if (!response.ok) complain(await response.text());
}

function show(id, html) {
  if (shown[id] === html) return;
  const pane = $(id);
  const followsEnd = id === "messages" && place.channel !== "home" &&
    pane.scrollHeight - pane.scrollTop - pane.clientHeight < 60;
  pane.innerHTML = shown[id] = html;
  if (followsEnd) pane.scrollTop = pane.scrollHeight;
}

// The app may redraw a modal while the person is typing in it.
function showModal(html) {
  const modal = $("modal"), view = () => modal.querySelector("form")?.dataset.view;
  const before = view(), focused = document.activeElement;
  show("modal", html);
  if (!html) return modal.close();
  if (!modal.open) modal.showModal();
  if (focused.isConnected || view() !== before || !focused.matches("input[type=text], textarea")) return;
  const again = [...modal.querySelectorAll("[data-control]")].find((c) => c.dataset.control === focused.dataset.control);
  if (again) {
    again.value = focused.value;
    again.focus();
  }
}

async function follow() {
  for (let version = ""; ;) {
    const signal = (poll = new AbortController()).signal;
    try {
      const response = await fetch("panes?" + new URLSearchParams({ ...place, version }), { signal });
      if (!response.ok) throw new Error(await response.text());
      const panes = await response.json();
      version = panes.version;
      const { modal, ...others } = panes.html;
      document.body.classList.toggle("threaded", others.thread !== "");
      document.body.classList.toggle("at-home", place.channel === "home");
      for (const [id, html] of Object.entries(others)) show(id, html);
      showModal(modal);
    } catch (error) {
      if (signal.aborted) continue;
      complain("The preview has stopped: " + error.message);
      await new Promise((resume) => setTimeout(resume, 3000));
    }
  }
}

function go({ channel = place.channel, thread = "" }) {
  if (channel !== place.channel) show("messages", "");
  Object.assign(place, { channel, thread });
  $("thread").scrollTop = 0;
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
  const pane = $(on ? "thread" : "messages");
  pane.scrollTop = pane.scrollHeight;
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
  if (control) choose(control);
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
