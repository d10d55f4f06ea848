// The list of chats, which is a drawer on a narrow screen. A chat's address is "#" and its id.

import { byId, element, iconButton } from "./dom.js";

/** The ids that the list shows, to leave it and the focus alone when nothing has changed. */
let shown = "";

function setDrawer(isOpen) {
  if (document.body.classList.contains("drawer-open") === isOpen) return;
  document.body.classList.toggle("drawer-open", isOpen);
  document.querySelector("main").inert = isOpen;
  byId("menu").setAttribute("aria-expanded", isOpen);
  byId(isOpen ? "new-chat" : "menu").focus();
}

export function showChats(chats, current, onDelete) {
  const newestFirst = [...chats].sort((a, b) => b.updatedAt - a.updatedAt);
  const ids = newestFirst.map(({ id }) => id).join();
  if (ids !== shown) {
    const item = (chat) => {
      const link = element("a", { href: `#${chat.id}`, title: chat.title }, chat.title);
      return element("li", {}, link, iconButton("delete", `Delete ${chat.title}`, () => onDelete(chat)));
    };
    byId("chats").replaceChildren(...newestFirst.map(item));
    shown = ids;
  }
  for (const link of byId("chats").querySelectorAll("a")) {
    const isCurrent = link.parentNode.classList.toggle("current", link.hash === `#${current.id}`);
    link.setAttribute("aria-current", isCurrent ? "page" : "false");
  }
}

export function startSidebar() {
  byId("menu").addEventListener("click", () => setDrawer(true));
  byId("shade").addEventListener("click", () => setDrawer(false));
  byId("sidebar").addEventListener("click", ({ target }) => target.closest("a, #new-chat") && setDrawer(false));
  addEventListener("keydown", ({ key }) => key === "Escape" && setDrawer(false));
  addEventListener("resize", () => getComputedStyle(byId("menu")).display === "none" && setDrawer(false));
}
