// Turns files into pictures that the server takes, and shows them.

import { element, iconButton } from "./dom.js";

// Every request carries all the pictures of its chat, so a camera's photograph is made smaller.
const LONGEST_SIDE = 2048;
const MOST_UNCHANGED_BYTES = 1_000_000;

const dataUrlOf = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

/** The data URL of a PNG or a JPEG, from any kind of picture that the browser can decode. */
export async function readPicture(file) {
  const bitmap = await createImageBitmap(file);
  const scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  if (file.type === "image/png" && scale === 1 && file.size <= MOST_UNCHANGED_BYTES) return dataUrlOf(file);
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const canvas = element("canvas", { width, height });
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0, width, height);
  return canvas.toDataURL("image/jpeg", 0.9);
}

export function pictureElement(url) {
  return element("img", { src: url, alt: "Attached picture" });
}

/** A thumbnail with a button that takes it away and then calls `onRemove`. */
export function removablePicture(url, onRemove) {
  const remove = iconButton("close", "Remove picture", () => {
    thumbnail.remove();
    onRemove();
  });
  const thumbnail = element("div", { className: "removable" }, pictureElement(url), remove);
  return thumbnail;
}

/** The data URLs of the pictures that `container` shows. */
export function picturesIn(container) {
  return [...container.querySelectorAll("img")].map((image) => image.src);
}
