"""Translates PTX into C for machine.h, an instruction at a time, as the PTX manual defines each.

It knows what clang makes of integer and float32 code, and raises on anything else: a fused or approximate float
operation, say.
"""

import re

_TOKEN = re.compile(r"\s*(\.(?:version|target|address_size) \S+|[{}]|[$\w]+:|[^;{]*\.(?:entry|func)[^;{]*;?|[^;]*;)")
_SPECIAL = {"%tid.x": "stand_in_thread", "%ctaid.x": "stand_in_block", "%nctaid.x": "stand_in_blocks", "_": "sink"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_INTEGER = {
    "mov": "{a}",
    "add": "(u64){a} + {b}",
    "sub": "(u64){a} - {b}",
    "mul.lo": "(u64){a} * {b}",
    "mad.lo": "(u64){a} * {b} + {c}",
    "mul.hi": "(__int128){a} * {b} >> {bits}",
    "div": "{b} ? {a} / {b} : -1",
    "rem": "{b} ? {a} % {b} : -1",
    "abs": "{a} < 0 ? -(u64){a} : {a}",
    "neg": "-(u64){a}",
    "min": "{a} < {b} ? {a} : {b}",
    "max": "{a} > {b} ? {a} : {b}",
    "and": "{a} & {b}",
    "or": "{a} | {b}",
    "xor": "{a} ^ {b}",
    "not": "~{a}",
    "shl": "{n} < {bits} ? (u64){a} << {n} : 0",
    "shr": "(__int128){a} >> ({n} < 64 ? {n} : 64)",
    "shf.l.wrap": "((u64){b} << 32 | {a}) << ({c} & 31) >> 32",
    "shf.r.wrap": "((u64){b} << 32 | {a}) >> ({c} & 31)",
    "bfe": "({kind}64)((u64){a} << (64 - {b} - {c})) >> (64 - {c})",
    "popc": "__builtin_popcountll({a})",
    "clz": "{a} ? __builtin_clzll({a}) - (64 - {bits}) : {bits}",
    "prmt": "permute({a}, {b}, {c})",
    "selp": "{c} ? {a} : {b}",
}
_FLOAT = {
    "mov": "{a}",
    "add.rn": "{a} + {b}",
    "sub.rn": "{a} - {b}",
    "mul.rn": "{a} * {b}",
    "div.rn": "{a} / {b}",
    "rcp.rn": "1.0f / {a}",
    "abs": "__builtin_fabsf({a})",
    "neg": "-{a}",
    "min": "__builtin_fminf({a}, {b})",
    "max": "__builtin_fmaxf({a}, {b})",
    "selp": "{c} ? {a} : {b}",
}
_ATOMIC = {"cas": "old == {a} ? {b} : old"} | {
    name: _INTEGER[name].replace("{b}", "old") for name in ("add", "min", "max", "or")
}


def _name(operand):
    return _SPECIAL.get(operand) or re.sub(r"^0f(\w{8})$", r"0x\1u", operand).replace("%", "_").replace("$", "S")


def _read(operand, kind):
    return f"as_float({_name(operand)})" if kind == "f32" else f"(({kind})({_name(operand)}))"


def _write(operand, value, kind):
    return f"{_name(operand)} = {'as_bits' if kind == 'f32' else f'({kind})'}({value});"


def _parts(operand):
    return [part.strip() for part in operand.strip("{}()").split(",") if part.strip()]


def _bytes(kind):
    return int(kind[1:]) // 8


def _place(address, words, size):
    space = next((word for word in words if word in ("global", "shared", "local", "param")), "generic")
    return f"in_{space}((u64){_name(address.strip('[]'))}, {size})"


def _memory(words, operands):
    kind = words[-1].replace("f", "b")
    if words[0] == "atom":
        new = _ATOMIC[words[-2]].format(a=_read(operands[2], kind), b=_read(operands[-1], kind))
        place = f"{kind} *at = {_place(operands[1], words, _bytes(kind))}, old = *at;"
        return f"{{ stand_in_maybe_yield(); {place} *at = {new}; {_name(operands[0])} = old; }}"
    address, values = operands if words[0] == "st" else operands[::-1]
    move = "at[{0}] = {1};" if words[0] == "st" else "{1} = at[{0}];"
    moves = [move.format(k, _name(value)) for k, value in enumerate(_parts(values))]
    return f"{{ {kind} *at = {_place(address, words, _bytes(kind) * len(moves))}; {' '.join(moves)} }}"


def _pack(kind, to, source):
    parts = _parts(to if "{" in to else source)
    bits = int(kind[1:]) // len(parts)
    if "{" in to:
        return " ".join(_write(part, f"{_name(source)} >> {k * bits}", f"u{bits}") for k, part in enumerate(parts))
    return _write(to, " | ".join(f"(u64){_read(p, f'u{bits}')} << {k * bits}" for k, p in enumerate(parts)), kind)


def _compare(how, kind, a, b):
    if kind == "f32" and how.endswith("u"):
        return f"{a} != {a} || {b} != {b} || {a} {_COMPARISONS[how[:-1]]} {b}"
    return f"{a} < {b} || {a} > {b}" if how == "ne" else f"{a} {_COMPARISONS[how]} {b}"


def _instruction(opcode, operands):
    words = opcode.split(".")
    name, kind = ".".join(words[:-1]), words[-1]
    if words[0] in ("ld", "st", "atom"):
        return _memory(words, operands)
    if words[0] == "bra":
        return f"goto {_name(operands[0])};"
    if words[0] == "call":
        result = _parts(operands.pop(0)) if operands[0].startswith("(") else []
        return f"{operands[0]}({', '.join(result + _parts(operands[1]))});"
    if opcode in ("ret", "bar.sync"):
        return "return;" if opcode == "ret" else "stand_in_barrier();"
    to, *sources = operands
    if words[0] == "cvta":  # every space lies in one range of addresses here
        return _write(to, _name(sources[0]), kind)
    if words[0] == "mov" and "{" in to + sources[0]:
        return _pack(kind, to, sources[0])
    values = [_read(source, kind) for source in sources]
    if words[0] == "setp" and len(words) == 3:
        return _write(to, _compare(words[1], kind, *values), "pred")
    if name == "cvt.rzi.s32":
        return _write(to, f"toward_zero({values[0]})", "s32")
    if name == "cvt.rn.f32" or (words[0] == "cvt" and len(words) == 3 and "f" not in opcode):
        return _write(to, values[0], words[-2])
    if name in ("mul.wide", "mad.wide"):
        product = f"(u64){values[0]} * {values[1]} + {_name(sources[2]) if sources[2:] else 0}"
        return _write(to, product, f"u{2 * int(kind[1:])}")
    if name == "not" and kind == "pred":
        return _write(to, f"!{values[0]}", kind)
    terms = dict(zip("abc", values, strict=False), n=_read(sources[-1], "u32"), bits=kind[1:], kind=kind[0])
    if name == "selp":
        terms["c"] = _name(sources[2])
    return _write(to, (_FLOAT if kind == "f32" else _INTEGER)[name].format(**terms), kind)


def _declaration(text):
    if registers := re.fullmatch(r"\.reg \.(\w+) (%?\w+)(?:<(\d+)>)?", text):
        kind, name, count = registers.groups()
        names = [f"{name}{k}" for k in range(int(count))] if count else [name]
        return f"{kind.replace('f', 'b')} {', '.join(f'{_name(each)} = RUBBISH' for each in names)};"
    form = r"\.(\w+) (?:\.align (\d+) )?\.(\w+) ([$\w]+)(?:\[(\d+)\])?(?: = \{?(.*?)\}?)?"
    space, alignment, kind, name, count, values = re.fullmatch(form, text).groups()
    storage = f'static __attribute__((section("{space}_memory"))) ' if space in ("global", "shared") else ""
    array = f"{kind.replace('f', 'b')} {_name(name)}[{count or 1}] __attribute__((aligned({alignment or 8})))"
    return f"{storage}{array}{f' = {{{values}}}' if values else ''};"


def _header(text):
    name = re.search(r"(\w+)\s*\([^()]*\)\s*;?\s*$", text)[1]
    parameters = re.findall(r"\.param [^,)]*?(\w+)(?:\[(\d+)\])?\s*[,)]", text)
    head = f"void {name}({', '.join(f'void *{each}' for each, _ in parameters)})"
    if ".entry" in text:
        return f"const unsigned long {name}_argument_bytes = {parameters[1][1]};\n{head}"
    return f"static {head}{';' * text.endswith(';')}"


def _statement(token):
    if token in "{}" or token.endswith(":"):
        return _name(token) + ";" * token.endswith(":")
    if token.startswith((".version", ".target", ".address_size", ".pragma")):
        return ""
    if ".entry" in token or ".func" in token:
        return _header(token)
    text = " ".join(token.rstrip(";").split())
    if text.startswith("."):
        return _declaration(text)
    guard, opcode, rest = re.fullmatch(r"(?:@(\S+) )?(\S+) ?(.*)", text).groups()
    try:
        code = _instruction(opcode, re.findall(r"\{[^}]*\}|\([^)]*\)|[^,\s]+", rest))
    except KeyError:
        raise NotImplementedError(f"the stand-in GPU does not know {text!r}") from None
    return f"if ({_name(guard)}) {{ {code} }}" if guard else code


def translate(ptx):
    return "\n".join(['#include "machine.h"', *map(_statement, _TOKEN.findall(ptx))])
