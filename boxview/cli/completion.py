"""boxview completion

The scripts spell out every command and flag, so that Tab need not wait for Python to start.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from shlex import quote
from string import Template

import click
from msgspec import Struct

from boxview.cli.terminal import say

_EXAMPLES = """\b
Examples:
  boxview completion bash > ~/.local/share/bash-completion/completions/boxview
  boxview completion zsh > ~/.zfunc/_boxview      with ~/.zfunc in $fpath
  boxview completion fish > ~/.config/fish/completions/boxview.fish
  eval "$(boxview completion bash)"               for this shell only
"""


class _Flag(Struct, frozen=True):
    names: tuple[str, ...]
    help: str
    takes_value: bool
    takes_path: bool
    choices: tuple[str, ...]


class _Command(Struct, frozen=True):
    help: str
    flags: tuple[_Flag, ...]
    choices: tuple[str, ...]  # for its arguments; with none, they are paths


Commands = Mapping[str, _Command]  # "" stands for no command


class _Script(Template):
    delimiter = "§"


_BASH = _Script("""\
_boxview() {
    local word=$2 before=$3 command= flags= words= paths=1
    ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
    case $command in
§cases
    esac
    [[ $word == -* && -n $flags ]] && words=$flags paths=
    COMPREPLY=($(compgen -W "$words" -- "$word"))
    if [[ -n $paths && ${#COMPREPLY[@]} == 0 ]]; then
        compopt -o default
    elif [[ -n $paths ]]; then
        compopt -o filenames
        local path
        while IFS= read -r path; do COMPREPLY+=("$path"); done < <(compgen -f -- "$word")
    fi
}
complete -F _boxview boxview""")

_ZSH = _Script("""\
#compdef boxview
_boxview() {
    local command=
    ((CURRENT > 2)) && command=$words[2]
    case $command in
§cases
    esac
}
_boxview_first() {
    local -a names=(§names)
    local result=1
    _describe command names && result=0
    _files && result=0
    return result
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _boxview "$@"
else
    compdef _boxview boxview
fi""")

_FISH = _Script("""\
function __boxview_runs
    set -l words (commandline -opc)
    contains -- "$words[2]" §names; or set words[2] ''
    test "$words[2]" = "$argv[1]"
end
complete -c boxview -e
§lines""")


def _bash(commands: Commands) -> str:
    def lines(name: str, command: _Command) -> Iterator[str]:
        yield f"{name or '*'})"
        yield f"    flags={quote(' '.join(n for flag in command.flags for n in flag.names))}"
        if command.choices:
            yield f"    words={quote(' '.join(command.choices))} paths="
        if not name:
            yield f"    ((COMP_CWORD == 1)) && words={quote(' '.join(filter(None, commands)))}"
        yield "    case $before in"
        for flag in command.flags:
            if flag.takes_value:
                values = f"words={quote(' '.join(flag.choices))} paths={'1' * flag.takes_path}"
                yield f"        {'|'.join(flag.names)}) flags= {values} ;;"
        yield "    esac ;;"

    cases = (f"        {line}" for each in commands.items() for line in lines(*each))
    return _BASH.substitute(cases="\n".join(cases))


def _zsh(commands: Commands) -> str:
    def values(choices: tuple[str, ...], paths: bool) -> str:
        return f"({' '.join(choices)})" if choices else "_files" if paths else " "

    def specs(name: str, command: _Command) -> Iterator[str]:
        for flag in command.flags:
            text = re.sub(r"[][\\:]", r"\\\g<0>", flag.help)
            value = f":value:{values(flag.choices, flag.takes_path)}" * flag.takes_value
            yield from (f"{each}{'=' * flag.takes_value}[{text}]{value}" for each in flag.names)
        yield f"*:argument:{values(command.choices, True)}" if name else "1: :_boxview_first"

    cases = (
        f"        {f'{name}) shift words; ((CURRENT--));' if name else '*)'} _arguments"
        + "".join(f" \\\n            {quote(spec)}" for spec in specs(name, command))
        + " ;;"
        for name, command in commands.items()
    )
    names = (quote(f"{name}:{command.help}") for name, command in commands.items() if name)
    return _ZSH.substitute(cases="\n".join(cases), names=" ".join(names))


def _fish(commands: Commands) -> str:
    def lines(name: str, command: _Command) -> Iterator[str]:
        if name:
            yield f"-n 'test (count (commandline -opc)) = 1' -a {name} -d {quote(command.help)}"
        when = f"-n {quote(f'__boxview_runs {name}')}"
        if command.choices:
            yield f"{when} -f -a {quote(' '.join(command.choices))}"
        for flag in command.flags:
            names = " ".join(f"-l {n[2:]}" if n[1] == "-" else f"-s {n[1:]}" for n in flag.names)
            value = " -r" if flag.takes_path else f" -x -a {quote(' '.join(flag.choices))}"
            yield f"{when} {names}{value * flag.takes_value} -d {quote(flag.help)}"

    every = (f"complete -c boxview {line}" for each in commands.items() for line in lines(*each))
    return _FISH.substitute(lines="\n".join(every), names=" ".join(filter(None, commands)))


_SHELLS = {"bash": _bash, "zsh": _zsh, "fish": _fish}


@click.command(epilog=_EXAMPLES)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a script that lets Tab complete commands and flags."""
    root = context.find_root()
    group = root.command
    assert isinstance(group, click.Group)
    found = {name: group.get_command(root, name) for name in group.list_commands(root)}
    commands = {name: _describe(each, root) for name, each in found.items() if each is not None}
    bare = dict.fromkeys((*commands["window"].flags, *_describe(group, root).flags))
    say(_SHELLS[shell]({**commands, "": _Command("", tuple(bare), ())}))


def _describe(command: click.Command, context: click.Context) -> _Command:
    parameters = command.get_params(context)
    flags = tuple(
        _Flag(
            tuple(each.opts),
            each.help or "",
            takes_value=not each.is_flag,
            takes_path=isinstance(each.type, click.Path),
            choices=_choices(each),
        )
        for each in parameters
        if isinstance(each, click.Option) and not each.hidden
    )
    choices = (c for each in parameters if isinstance(each, click.Argument) for c in _choices(each))
    return _Command(command.get_short_help_str(80), flags, tuple(choices))


def _choices(parameter: click.Parameter) -> tuple[str, ...]:
    kind = parameter.type
    return tuple(map(str, kind.choices)) if isinstance(kind, click.Choice) else ()
