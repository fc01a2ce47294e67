import { useState } from "preact/hooks";
import { couldBeAToken, token, tokenIn } from "../api/token";
import { type Loading, submitting } from "../lib/hooks";
import { Heading } from "../ui/parts";
import { Trouble } from "../ui/states";

const UNKNOWN = {
  kind: "unauthorized",
  message: "The server does not know that token.",
  hint: "It may have been revoked or replaced. Use the link that the server printed last.",
};

/** `greeting` is the request that tries the token. */
export function SignIn({ greeting }: { greeting: Loading<unknown> }) {
  const [text, setText] = useState("");
  const [isMalformed, setIsMalformed] = useState(false);
  function signIn() {
    const given = tokenIn(text.trim()) ?? text.trim();
    setIsMalformed(!couldBeAToken(given));
    if (given === token.value) greeting.reload();
    else if (couldBeAToken(given)) token.value = given;
  }
  const other = greeting.problem?.kind === UNKNOWN.kind ? undefined : greeting.problem;
  return (
    <form class="card padded stack narrow" onSubmit={submitting(signIn)}>
      <Heading title="Sign in" />
      <p>
        Open the link that <code>abacist serve</code> printed when it started, or paste it here. If
        someone else runs this server, ask them for a token: <code>abacist token create</code> makes
        one.
      </p>
      <label class="field">
        Token or link
        <input
          type="password"
          required
          autocomplete="off"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      {(token.value || isMalformed) && !greeting.isBusy && <Trouble problem={other ?? UNKNOWN} />}
      <button type="submit" class="primary">
        Sign in
      </button>
    </form>
  );
}
