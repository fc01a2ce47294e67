import "./styles/index.css";
import { render } from "preact";
import { adoptTheLinksToken } from "./api/token";
import { App } from "./shell/App";

await adoptTheLinksToken();
addEventListener("hashchange", adoptTheLinksToken);
render(<App />, document.body);
