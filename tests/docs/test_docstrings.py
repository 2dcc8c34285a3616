"""Every public name has a docstring, and that explains each of its parameters."""

import importlib
import inspect
import re
import typing

from signoff import agent

MODULES = ["agent", "agent.shell", "agent.testing", "agent.mcp", "agent.pydantic_ai", "agent.strands"]
MODULES += ["remote", "bot.client"]
# The engine calls these, and users do not. Any other member without an underscore counts as public.
ENGINE_BASES = {"Callee", "BaseAgent", "Toolset", "FrameworkAgent", "Trigger", "Function"}
ENGINE_MEMBERS = {
    "Approval": {"as_fallback_for", "stage", "verify"},
    "Continuation": {"apply", "begin", "head", "listen", "model_post_init"},
    "PydanticAgent": {"call_tool", "is_gated"},
    "RunState": {"of"},
    "Script": {"reply"},
    "StrandsAgent": {"call_tool", "respond"},
    "Unavailable": {"refuses"},
    "Workflow": {"asked"},
}


def members(cls):
    bases = [base for base in cls.__mro__ if base.__name__ in ENGINE_BASES]
    internal = ENGINE_MEMBERS.get(cls.__name__, set()).union(*map(vars, bases))
    for name, value in inspect.getmembers(cls):
        function = getattr(value, "fget", value)
        is_ours = inspect.isroutine(function) and str(getattr(function, "__module__", "")).startswith("signoff.")
        if is_ours and not name.startswith("_") and name not in internal:
            yield f"{cls.__name__}.{name}", function


def public():
    @agent.workflow
    async def made(): ...

    found = dict(members(type(made)))
    for module in (importlib.import_module(f"signoff.{name}") for name in MODULES):
        for name in module.__all__:
            thing = found[f"{module.__name__}.{name}"] = getattr(module, name)
            found.update(members(thing) if inspect.isclass(thing) else ())
    return found


def parameters(thing):
    """A decorator names its options only in its overloads."""
    if inspect.isfunction(thing):
        forms = [thing, *typing.get_overloads(thing)]
    elif inspect.isclass(thing) and issubclass(thing, Exception) and not inspect.isfunction(thing.__init__):
        forms = []
    else:
        forms = [thing] if inspect.isclass(thing) or inspect.ismethod(thing) else []
    return {name for form in forms for name in inspect.signature(form).parameters} - {"self"}


def explained(docstring):
    """The names that have an entry of their own, under `Args:` or `Attributes:`."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?: .*\n?)+)", docstring, re.M)
    return set(re.findall(r"^    \*{0,2}(\w+): \S", "\n".join(sections), re.M))


def test_every_public_name_explains_each_parameter():
    # Not `inspect.getdoc`, which would take a base class's docstring.
    found = [(name, thing, inspect.cleandoc(thing.__doc__ or "")) for name, thing in public().items()]
    assert {"Context.tell", "Remote.claim", "Workflow.run", "Agent.resume"} <= {name for name, _, _ in found}
    assert [name for name, _, docstring in found if not docstring] == []
    unexplained = {name: parameters(thing) - explained(docstring) for name, thing, docstring in found}
    assert {name: missing for name, missing in unexplained.items() if missing} == {}
