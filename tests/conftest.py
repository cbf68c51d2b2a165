"""Running exported files in the tools that users run them in."""

import sys

import numpy as np
import pytest


@pytest.fixture(scope="session")
def run_onnx():
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

    def run(path, rows):
        onnx.checker.check_model(path, full_check=True)
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        session = runtime.InferenceSession(path, options)
        values = session.run(None, {"params": np.asarray(rows, dtype=np.float64)})
        return dict(zip((output.name for output in session.get_outputs()), values, strict=True))

    return run


@pytest.fixture(scope="session")
def run_fmu(tmp_path_factory):
    fmpy = pytest.importorskip("fmpy")
    from fmpy.validation import validate_fmu

    def run(path, rows):
        assert validate_fmu(str(path)) == []
        description = fmpy.read_model_description(path)
        inputs = [each.valueReference for each in description.modelVariables if each.causality == "input"]
        outputs = [each for each in description.modelVariables if each.causality == "output"]
        # A space and an accent are escaped in the URI that FMI 2 gives for the resources.
        folder = fmpy.extract(path, tmp_path_factory.mktemp("fmu") / "dépôt 100%")
        fmu = fmpy.instantiate_fmu(folder, description)
        values = {output.name: [] for output in outputs}
        for row in np.asarray(rows, dtype=np.float64).tolist():
            (fmu.setReal if description.fmiVersion == "2.0" else fmu.setFloat64)(inputs, row)
            for output in outputs:
                if description.fmiVersion == "2.0":
                    values[output.name] += fmu.getReal([output.valueReference])
                else:
                    flat = fmu.getFloat64([output.valueReference], int(np.prod(output.shape)))
                    values[output.name].append(np.reshape(flat, output.shape))
        fmu.freeInstance()
        return {name: np.array(value) for name, value in values.items()}

    return run


@pytest.fixture(scope="session")
def host():
    """This machine's platform. The compiler's first build for any other takes too long for a test."""
    return {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")
