import { render } from "preact";
import { messageOf } from "../errors.js";
import { App } from "./app.js";
import { returnFromGitLab } from "./gitlab-sign-in.js";
import { followLinks } from "./router.js";

followLinks();
const problem = await returnFromGitLab().then(() => undefined, messageOf);
render(<App problem={problem} />, document.body);
