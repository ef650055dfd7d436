"""A function as a tool: its signature and docstring give the schemas."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from inspect import Parameter
from typing import Annotated, Any

from ..context import Context
from ..declare import AnyFunction, Declaration, Undo, Wait, declaration_of
from ..errors import Invalid, Refused
from ..exports import Function, JsonSchema, Run
from .containers import Field, optional_field, record
from .docstring import parse_docstring
from .generators import async_result_of, result_of
from .hints import HintReader, Unsupported, described, name_of, resolve, signature_of
from .pydantic_types import is_field
from .shape import ANY, Shape


def function_of(function: AnyFunction) -> Function:
    """Raises `Refused` if JSON cannot give one of its arguments."""
    signature = _Signature(function)
    declared = declaration_of(function) or Declaration()
    undo = declared.undo if declared.undo is None or isinstance(declared.undo, Undo) else Undo(declared.undo)
    return Function(
        signature.run,
        description=declared.description or signature.summary or None,
        input=signature.input.schema,
        output=signature.output(),
        validate=signature.input.load if signature.input.checks else None,
        idempotent=declared.idempotent,
        secrets=declared.secrets,
        throttle=declared.throttle,
        wait=_wait(declared.wait, signature.companion),
        reconcile=declared.reconcile and signature.companion(declared.reconcile),
        undo=undo and replace(undo, run=signature.undoer(undo.run), wait=_wait(undo.wait, signature.undoer)),
    )


def _wait(wait: Wait | None, bind: Callable[[AnyFunction], Run]) -> Wait | None:
    if not isinstance(wait, Mapping):
        return wait
    for key, value in wait.items():
        if callable(value) and key != "when":
            fix = f'Write text. For one that depends on the arguments, set "{key}" under tools in holdfast.yaml.'
            raise Refused(f'The "{key}" of a wait cannot be a Python function.', fix)
    return {**wait, "when": bind(wait["when"])} if callable(wait.get("when")) else wait


class _Signature:
    """`inherited` has the fields of parameters that have no hint of their own."""

    def __init__(self, function: AnyFunction, inherited: Mapping[str, Field] | None = None) -> None:
        written = inspect.unwrap(function.func if isinstance(function, partial) else function)
        self._function = function
        self._written = written
        self._name = name_of(written)
        self._globals: dict[str, Any] = getattr(written, "__globals__", None) or vars(inspect.getmodule(written))
        self._signature = signature_of(function)
        self._yields = inspect.isgeneratorfunction(written) or inspect.isasyncgenfunction(written)
        self._takes_context = "ctx" in self._signature.parameters
        self._positional = [one for one in self._signature.parameters.values() if one.kind is one.POSITIONAL_ONLY]
        #: Defaults that Python would not supply, by parameter.
        self._factories: dict[str, Callable[[], Any]] = {}
        self.summary, notes = parse_docstring(inspect.getdoc(written))
        self.fields: dict[str, Field] = {}
        self.others: Shape | None = None
        reader = HintReader(self._globals)
        for name, parameter in self._signature.parameters.items():
            if name == "ctx" or parameter.kind is parameter.VAR_POSITIONAL:
                continue
            try:
                field = self._field(parameter, reader, (inherited or {}).get(name))
            except Unsupported as error:
                # No caller needs to give it, as with a client that tests replace.
                if parameter.default is not parameter.empty:
                    continue
                fix = "Use str, int, float, bool, list, dict, a dataclass, a TypedDict or a Pydantic model."
                raise Refused(f'{self._name} cannot be given "{name}": {error}.', fix) from error
            if parameter.kind is parameter.VAR_KEYWORD:
                self.others = field.shape
            else:
                self.fields[name] = field
        self.input = reader.whole(record(described(self.fields, notes), others=self.others))

    def _field(self, parameter: Parameter, reader: HintReader, inherited: Field | None) -> Field:
        default = parameter.default
        hint = Any if parameter.annotation is parameter.empty else resolve(parameter.annotation, self._globals)
        if is_field(default):
            shape = reader.read(Annotated[hint, default])
            shape.schema.pop("default", None)
            if default.is_required():
                return Field(shape, required=True)
            self._factories[parameter.name] = partial(default.get_default, call_default_factory=True)
            return optional_field(shape, default.default, self._written)
        shape = inherited.shape if inherited and hint is Any else reader.read(hint)
        return (
            Field(shape, required=True) if default is parameter.empty else optional_field(shape, default, self._written)
        )

    def output(self) -> JsonSchema | None:
        # The hint of a generator is about its reports.
        if self._yields:
            return None
        reader = HintReader(self._globals, output=True)
        try:
            return reader.whole(reader.read(resolve(self._signature.return_annotation, self._globals))).schema or None
        except Exception:
            # The hint of a result says nothing that a call needs.
            return None

    def run(self, args: dict[str, Any], context: Context) -> Any:
        try:
            given = self.input.load(args)
        except Invalid as invalid:
            raise ValueError(f"The arguments do not fit {self._name}: {invalid}") from None
        for name, factory in self._factories.items():
            if name not in given:
                given[name] = factory()
        if self._takes_context:
            given["ctx"] = context
        result = self._function(*[given.pop(one.name, one.default) for one in self._positional], **given)
        if self._yields and inspect.isgenerator(result):
            return result_of(result, context)
        return async_result_of(result, context) if self._yields and inspect.isasyncgen(result) else result

    def companion(self, function: AnyFunction, more: Mapping[str, Field] | None = None) -> Run:
        """A function that gets those of this one's arguments that it names."""
        offered = {**self.fields, **(more or {})}
        other = _Signature(function, offered)
        for name, field in other.fields.items():
            if field.required and name not in offered and self.others is None:
                fix = f"It may name {', '.join([*offered, 'ctx'])}."
                raise Refused(f'{other._name} takes "{name}", which {self._name} does not.', fix)

        def run(args: dict[str, Any], context: Context) -> Any:
            return other.run(
                {key: value for key, value in args.items() if other.others or key in other.fields}, context
            )

        return run

    def undoer(self, function: AnyFunction) -> Run:
        run = self.companion(function, {"result": Field(ANY, required=True)})
        return lambda call, context: run({**call["args"], "result": call["result"]}, context)
