import { HoldfastError } from "../../plumbing/errors.js";
import { own } from "../../plumbing/json.js";
import type { Action } from "../action.js";

// Each script hands the typed words to `holdfast __complete`, so a saved copy stays right after an upgrade. With no
// candidates, it completes file names.

const bash = `_holdfast() {
  local rest=\${COMP_LINE:0:COMP_POINT} words=() i line
  # Bash also splits words at = and :, so join the parts that have no space between them.
  for ((i = 0; i <= COMP_CWORD; i++)); do
    [[ $i == 0 || $rest == [[:space:]]* ]] && words+=("")
    rest=\${rest#"\${rest%%[![:space:]]*}"}
    words[\${#words[@]} - 1]+=\${rest:0:\${#COMP_WORDS[i]}}
    rest=\${rest:\${#COMP_WORDS[i]}}
  done
  local last=\${words[\${#words[@]} - 1]}
  COMPREPLY=()
  while IFS=$'\\t' read -r line _; do
    COMPREPLY+=("\${line#"\${last%"$2"}"}")
  done < <("$1" __complete -- "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _holdfast holdfast`;

const zsh = `#compdef holdfast
_holdfast() {
  local -a found
  found=(\${(f)"$("\${words[1]}" __complete -- "\${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
  found=("\${(@)found/$'\\t'/:}")
  if (( $#found )); then _describe holdfast found; else _files; fi
}
if [[ $funcstack[1] == _holdfast ]]; then _holdfast; else compdef _holdfast holdfast; fi`;

const fish = `function __holdfast
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l found ($words[1] __complete -- $words[2..] "$last" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$last"
    end
end
complete -c holdfast -f -a '(__holdfast)'`;

export const SCRIPTS = { bash, zsh, fish };

export const completion: Action = async ([shell = ""], _flags, output) => {
  const script = own(SCRIPTS, shell);
  if (script === undefined)
    throw new HoldfastError("bad_usage", `There is no completion for "${shell}". Choose bash, zsh or fish.`);
  return output.result({ shell, script }, () => script);
};
