"""The peer: a plain network of four layers of 64 units over coordinates and parameters, trained by Adam.

It needs JAX and Optax to train, and ONNX Runtime to be timed.
"""

from itertools import pairwise

import numpy as np

WIDTHS, STEPS, BATCH = (64, 64, 64, 64), 20_000, 1_024


def spread_over(values, like, half_range):
    return half_range * (2 * (values - like.min(axis=0)) / np.ptp(like, axis=0) - 1)


def fit_and_predict(points, volumes, params, fields, test_params, seed=0):
    """Predictions (M, n, C) from `fields` (P, n, C). The loss is the mean squared relative error."""
    import jax
    import jax.numpy as jnp
    import optax

    places, known, asked = (
        jnp.asarray(spread_over(*each), jnp.float32)
        for each in ((points, points, 3), (params, params, 0.7), (test_params, params, 0.7))
    )
    mean, size = fields.mean(axis=(0, 1), dtype=float), fields[:: len(fields) // 200 + 1].std()
    variances = np.array([volumes @ np.square(field - field.mean(axis=0)).sum(axis=1) for field in fields])
    emphasis = 1 / np.where(variances > 1e-3 * variances.mean(), variances, variances.mean())
    sizes = (points.shape[1] + params.shape[1], *WIDTHS, fields.shape[2])
    rng = np.random.default_rng(seed)
    layers = [(rng.normal(0, a**-0.5, (a, b)).astype("f"), np.zeros(b, "f")) for a, b in pairwise(sizes)]

    def network(layers, units):
        for weights, biases in layers[:-1]:
            units = jax.nn.silu(units @ weights + biases)
        return units @ layers[-1][0] + layers[-1][1]

    def loss(layers, rows, nodes, targets, weights):
        outputs = network(layers, jnp.hstack([places[nodes], known[rows]]))
        return jnp.mean(weights * jnp.square(outputs - targets).sum(axis=1))

    schedule = optax.warmup_cosine_decay_schedule(0, 1e-2, 300, STEPS, 1e-5)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, b2=0.99, weight_decay=1e-2))

    def step(state, batch):
        changes, moments = optimiser.update(jax.grad(loss)(state[0], *batch), state[1], state[0])
        return (optax.apply_updates(state[0], changes), moments), None

    run, state = jax.jit(lambda *both: jax.lax.scan(step, *both)[0]), (layers, optimiser.init(layers))
    for _ in range(STEPS // 1_000):
        rows, nodes = (rng.integers(count, size=(1_000, BATCH)) for count in fields.shape[:2])
        weights = emphasis[rows] * volumes[nodes] / (emphasis.mean() * volumes.mean())
        state = run(state, (rows, nodes, (fields[rows, nodes] - mean) / size, weights))
    query = jax.jit(lambda row: network(state[0], jnp.hstack([places, jnp.tile(row, (len(places), 1))])))
    return np.array([np.asarray(query(row)) * np.float32(size) + mean.astype("f") for row in asked])


def onnx_query(nodes, inputs, components):
    """A function that evaluates a network of that shape at `nodes` in ONNX Runtime, on one core."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    rng, operations, constants, units = np.random.default_rng(0), [], [], "inputs"
    for index, (a, b) in enumerate(pairwise((inputs, *WIDTHS, components))):
        if index:
            operations.append(helper.make_node("Sigmoid", [units], [f"gates{index}"]))
            operations.append(helper.make_node("Mul", [units, f"gates{index}"], [units := f"units{index}"]))
        for name, shape in ((f"weights{index}", (a, b)), (f"biases{index}", b)):
            constants.append(numpy_helper.from_array(rng.normal(0, a**-0.5, shape).astype("f"), name))
        sources = [units, f"weights{index}", f"biases{index}"]
        operations.append(helper.make_node("Gemm", sources, [units := f"sums{index}"]))
    given, result = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("inputs", units)
    )
    graph = helper.make_graph(operations, "plain", [given], [result], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {"inputs": rng.random((nodes, inputs), np.float32)}
    return lambda row: session.run(None, feed)
