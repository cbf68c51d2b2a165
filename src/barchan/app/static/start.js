// Loads the page, and says so if that fails. It imports little, since an import may be what fails.

import { getJson, untilAnswered } from "./server.js";

const banner = document.getElementById("connection");

async function startAgain(error) {
  banner.textContent = `The model could not be loaded. ${error.message} This page will try again by itself.`;
  await untilAnswered("api/model", "page/setup");
  location.reload();
}

Promise.all([import("./main.js"), getJson("api/model"), getJson("page/setup")]).then(([{ explore }, ...facts]) => {
  banner.textContent = "";
  explore(...facts);
}, startAgain);
