"""Writing a program as a Functional Mock-up Unit, for model exchange and co-simulation."""

import hashlib
import re
import uuid
import zipfile
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from string import Template
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from barchan.export.binaries import build_binaries, fmi_headers
from barchan.export.c_source import Source, c_source, literal
from barchan.export.program import Program
from barchan.runtime.atomic import atomic_path
from barchan.runtime.errors import InputError

_ARRAYS_FILE = "arrays.bin"
_SOURCE_FILE = "model.c"
_WARNING = '"Input {} is outside the training range {:g} to {:g}, so the outputs are an extrapolation."'
# Functions that succeed by doing nothing, in a model that has neither states nor events.
_IDLE = re.compile(
    r"SetDebugLogging|SetupExperiment|(Enter|Exit)\w+Mode|Terminate|DoStep|EvaluateDiscreteStates"
    r"|[GS]etContinuousState\w+|GetDerivatives|GetEventIndicators|GetNominalsOfContinuousStates"
)


def write_fmu(program: Program, path: Path, fmi: int, platforms: list[str]) -> None:
    """Write an FMU of version `fmi`, with its C source and a binary for each of `platforms`."""
    _check(program, fmi)
    # The identifier names the binary, and is the prefix of the functions in a static build.
    identifier = re.sub(r"^(?![A-Za-z])", "model_", re.sub(r"\W", "_", path.stem, flags=re.ASCII))
    source = c_source(program.params, list(program.outputs.values()))
    arrays = b"".join(array.astype(array.dtype.newbyteorder("<")).tobytes() for array in source.arrays)
    digest = hashlib.sha256(repr((source.code, program.names, list(program.outputs))).encode() + arrays)
    token = f"{{{uuid.UUID(bytes=digest.digest()[:16])}}}"
    code = _interface(program, source, fmi, identifier, token)
    contents = {
        "modelDescription.xml": _xml(_model_description(program, fmi, identifier, token)),
        f"sources/{_SOURCE_FILE}": code.encode(),
        **build_binaries(code, identifier, fmi, platforms),
    }
    if fmi == 3:
        contents["sources/buildDescription.xml"] = _xml(_build_description(identifier))
    if arrays:
        contents[f"resources/{_ARRAYS_FILE}"] = arrays
    with (
        atomic_path(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as fmu,
    ):
        for name, content in contents.items():
            fmu.writestr(name, content)


def _check(program: Program, fmi: int) -> None:
    for name, output in program.outputs.items():
        if name in program.names:
            raise InputError(f"An FMU cannot have an input and an output called {name!r}. Rename the output.")
        if fmi == 2 and output.ndim:
            raise InputError(f"{name} is an array, which FMI 2 lacks. Use FMI 3, or export probes of it.")
    for name in (*program.names, *program.outputs):
        if not name.isprintable():
            raise InputError(f"The name {name!r} has a control character, which FMI forbids. Rename it.")


def _start(program: Program) -> list[float]:
    return program.ranges.mean(axis=1).tolist()


def _interface(program: Program, source: Source, fmi: int, identifier: str, token: str) -> str:
    """The whole C file. Of the user's text it holds only the identifier, which is letters and digits."""
    low, high = program.ranges.T.tolist()
    offsets = np.cumsum([0, *(output.size for output in program.outputs.values())]).tolist()
    lists = {"low": low, "high": high, "start": _start(program), "offsets": offsets}
    template = Template(files(__package__).joinpath("fmu.c.in").read_text("ascii"))
    code = template.substitute(
        {name: ", ".join(map(literal, values)) for name, values in lists.items()},
        version=version("barchan"),
        fmi=fmi,
        warnings=",\n  ".join(map(_WARNING.format, range(1, len(low) + 1), low, high)),
        identifier=identifier,
        token=token,
        model=source.code,
        inputs=len(program.names),
        outputs=len(program.outputs),
        has_arrays=int(bool(source.arrays)),
        arrays_file=_ARRAYS_FILE,
        state="state" if fmi == 2 else "State",
    )
    return code + "".join(_remaining_functions(code, fmi))


def _remaining_functions(code: str, fmi: int) -> list[str]:
    """An FMU must define every function of the standard. These are the ones that `code` does not."""
    header = (fmi_headers() / f"fmi{fmi}FunctionTypes.h").read_text("utf-8")
    functions = []
    for result, name, listed in re.findall(rf"typedef\s+(\w+)\s+fmi{fmi}(\w+)TYPE\s*\(([^)]*)\)", header):
        if f"fmi{fmi}{name}(" in code:
            continue
        # FMI 2's header leaves one argument without a name, which a definition needs.
        arguments = " ".join(listed.split()).replace("fmi2Byte[]", "fmi2Byte bytes[]")
        value = f'report({arguments.split(",")[0].split()[-1]}, fmi{fmi}Error, "{name} is not supported.")'
        if not result.endswith("Status"):
            value = "NULL"
        elif _IDLE.fullmatch(name):
            value = f"fmi{fmi}OK"
        elif count := re.search(r"size_t (nvr|nValueReferences)\b", arguments):
            value = f"!{count[1]} ? fmi{fmi}OK : {value}"
        functions.append(f"{result} fmi{fmi}{name}({arguments}) {{\n  return {value};\n}}\n")
    return functions


def _model_description(program: Program, fmi: int, identifier: str, token: str) -> Element:
    root = Element("fmiModelDescription", fmiVersion=f"{fmi}.0", modelName=identifier)
    root.set("generationTool", f"barchan {version('barchan')}")
    root.attrib |= (
        {"guid": token, "numberOfEventIndicators": "0"} if fmi == 2 else {"instantiationToken": token}
    )
    for kind in ("ModelExchange", "CoSimulation"):
        interface = SubElement(root, kind, modelIdentifier=identifier)
        interface.set("canGetAndSetFMUstate" if fmi == 2 else "canGetAndSetFMUState", "true")
        if kind == "CoSimulation":
            interface.set("canHandleVariableCommunicationStepSize", "true")
        if fmi == 2:
            interface.set("canNotUseMemoryManagementFunctions", "true")
            SubElement(SubElement(interface, "SourceFiles"), "File", name=_SOURCE_FILE)
    categories = SubElement(root, "LogCategories")
    for name in ("logStatusWarning", "logStatusError"):
        SubElement(categories, "Category", name=name)
    root.extend([_variables(program, fmi), _structure(len(program.names), len(program.outputs), fmi)])
    return root


def _variables(program: Program, fmi: int) -> Element:
    variables = Element("ModelVariables")

    def add(name: str, causality: str, description: str) -> Element:
        """Add a variable, and return the element that takes its start value and dimensions."""
        attributes = {"name": name, "valueReference": str(len(variables)), "causality": causality}
        attributes |= {"variability": "continuous", "description": description}
        variable = SubElement(variables, "ScalarVariable" if fmi == 2 else "Float64", attributes)
        return SubElement(variable, "Real") if fmi == 2 else variable

    for name, (low, high), start in zip(program.names, program.ranges, _start(program), strict=True):
        add(name, "input", f"Trained from {low:.10g} to {high:.10g}").set("start", repr(start))
    for name, output in program.outputs.items():
        variable = add(name, "output", "Predicted")
        for size in output.shape:
            SubElement(variable, "Dimension", start=str(size))
    if fmi == 3:
        clock = "time"
        while clock in program.names or clock in program.outputs:
            clock = f"simulation_{clock}"
        add(clock, "independent", "The simulation's time, on which no output depends")
    return variables


def _structure(inputs: int, outputs: int, fmi: int) -> Element:
    """Each output depends on every input, which is the default if no dependencies are listed."""
    structure = Element("ModelStructure")
    for kind in ("Output", "InitialUnknown"):
        parent = SubElement(structure, f"{kind}s") if fmi == 2 else structure
        for reference in range(inputs, inputs + outputs):
            if fmi == 2:
                SubElement(parent, "Unknown", index=str(reference + 1))
            else:
                SubElement(parent, kind, valueReference=str(reference))
    return structure


def _build_description(identifier: str) -> Element:
    root = Element("fmiBuildDescription", fmiVersion="3.0")
    configuration = SubElement(root, "BuildConfiguration", modelIdentifier=identifier)
    SubElement(SubElement(configuration, "SourceFileSet", language="C99"), "SourceFile", name=_SOURCE_FILE)
    return root


def _xml(root: Element) -> bytes:
    indent(root)
    return tostring(root, encoding="UTF-8", xml_declaration=True)
