import io
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np

VALUES = np.arange(-12, 12).reshape(2, 3, 4) / 4
FLOAT8 = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
}


def save(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, np.asanyarray(array), version)
    return buffer.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + data


class Test(unittest.TestCase):
    def setUp(self):
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(tempfile.mkdtemp(dir="."))

    def command(self, types, files):
        """Returns the command that passes `files` through an identity function."""
        names = [f"%x{index}" for index in range(len(types))]
        parameters = ", ".join(f"{n}: {t}" for n, t in zip(names, types, strict=True))
        Path("f.mlir").write_text(
            f"func.func @f({parameters}) -> ({', '.join(types)}) {{\n"
            f"  return {', '.join(names)} : {', '.join(types)}\n}}\n"
        )
        for index, contents in enumerate(files):
            Path(f"in{index}.npy").write_bytes(contents)
        inputs = [f"--input=in{index}.npy" for index in range(len(files))]
        return ["norm-run", "f.mlir", "--target=cpu", *inputs]

    def pass_through(self, types, files):
        outputs = [f"out{index}.npy" for index in range(len(types))]
        command = self.command(types, files) + [f"--output={o}" for o in outputs]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return [np.load(output) for output in outputs]

    def expect_error(self, command, message):
        def snapshot():
            return {p: p.is_file() and p.read_bytes() for p in Path().iterdir()}

        before = snapshot()
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1, result.stderr)
        self.assertIn(message, result.stderr)
        self.assertEqual(snapshot(), before)

    def expect_refused(self, contents, message, kind="tensor<2x3x4xf32>"):
        command = [*self.command([kind], [contents]), "--output=out.npy"]
        self.expect_error(command, f"argument 0 (%x0): in0.npy: {message}")

    def test_versions_orders_and_types(self):
        arrays = [VALUES.astype(f"{end}f{size}") for end in "<>" for size in (2, 4, 8)]
        arrays.append(VALUES.astype(ml_dtypes.bfloat16))
        files = [
            save(np.asarray(array, order=order), (version, 0))
            for array in arrays
            for order in "CF"
            for version in (1, 2, 3)
        ]
        for result in self.pass_through(["tensor<2x?x4xf32>"] * len(files), files):
            np.testing.assert_array_equal(result, VALUES.astype("f4"), strict=True)

    def test_rounding(self):
        values = np.random.default_rng(0).normal(size=1000).astype("f4")
        values[:6] = np.nan, -np.inf, 3e-8, 1 + 2**-8, 1 + 3 * 2**-8, 65519
        types = [f"tensor<1000x{name}>" for name in ("f16", "bf16", "f32", "f64")]
        expected = [
            values.astype("f2"),
            values.astype(ml_dtypes.bfloat16).astype("f4"),
            values,
            values.astype("f8"),
        ]
        for source in (values, values.astype("f8")):
            results = self.pass_through(types, [save(source)] * 4)
            for result, array in zip(results, expected, strict=True):
                np.testing.assert_array_equal(result, array, strict=True)

    def test_float8(self):
        arrays = [np.arange(256, dtype="u1").view(kind) for kind in FLOAT8.values()]
        types = [f"tensor<256x{name}>" for name in FLOAT8]
        results = self.pass_through(types, [save(array) for array in arrays])
        for result, array in zip(results, arrays, strict=True):
            np.testing.assert_array_equal(result, array.astype("f4"), strict=True)
        self.expect_refused(
            save(arrays[0]),
            "dtype '<V1' does not say which 8-bit float it is",
            "tensor<256xf32>",
        )

    def test_compiled_code_rounds_as_ml_dtypes(self):
        halves = np.arange(1, 2**16, dtype="u2").view("f2")
        for name, kind in FLOAT8.items():
            values = halves[halves > 0] if name == "f8E8M0FNU" else halves
            wide, narrow = "tensor<?xf16>", f"tensor<?x{name}>"
            command = self.command([wide], [save(values)])
            Path("f.mlir").write_text(
                f"func.func @f(%x: {wide}) -> {narrow} {{\n"
                f"  %y = arith.truncf %x : {wide} to {narrow}\n"
                f"  return %y : {narrow}\n}}\n"
            )
            subprocess.run([*command, "--output=y.npy"], check=True)
            with np.errstate(all="ignore"):
                expected = values.astype("f4").astype(kind).astype("f4")
            np.testing.assert_array_equal(np.load("y.npy"), expected, strict=True)

    def test_overflow_warns(self):
        command = self.command(["tensor<2xf16>"], [save([1e5, np.inf])])
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        self.assertIn("in0.npy: 1 values overflow f16", result.stderr)

    def test_written_as_numpy_writes(self):
        cases = {
            "tensor<f64>": np.float64(2.5),
            "tensor<3xi1>": np.array([True, False, True]),
            "tensor<0x?xf16>": np.zeros((0, 5), "f2"),
            "tensor<2xi8>": np.array([-128, 127], "i1"),
            "tensor<2xi16>": np.array([-1, 300], "i2"),
            "tensor<1x2xi32>": np.array([[-(2**31), 7]], "i4"),
            "tensor<2xi64>": np.array([-(2**63), 2**63 - 1]),
        }
        results = self.pass_through(list(cases), [save(a) for a in cases.values()])
        for index, array in enumerate(cases.values()):
            np.testing.assert_array_equal(results[index], array, strict=True)
            size = Path(f"out{index}.npy").stat().st_size
            self.assertEqual((size - array.nbytes) % 64, 0)

    def test_integer_conversions(self):
        files = [np.array([-5, 9], ">i8"), np.array([1, 255], "u1"), [True, False]]
        results = self.pass_through(["tensor<2xi8>"] * 3, [save(a) for a in files])
        self.assertEqual([list(r) for r in results], [[-5, 9], [1, -1], [1, 0]])
        self.expect_refused(
            save([0, 256]), "the value 256 does not fit i8", "tensor<2xi8>"
        )
        self.expect_refused(save([0, 2]), "the value 2 does not fit i1", "tensor<2xi1>")
        self.expect_refused(
            save([0.0, 1.0]), "dtype '<f8' is not converted to i8", "tensor<2xi8>"
        )

    def test_headers_of_other_writers(self):
        header = b'{"shape":(2L,),"fortran_order":False,"descr":"<f4"}'
        file = with_header(header, np.array([1, 2], "f4").tobytes())
        self.assertEqual(list(self.pass_through(["tensor<2xf32>"], [file])[0]), [1, 2])

    def test_wrong_shape(self):
        for shape, text in [((2, 4, 3), "2x4x3"), (24, "24")]:
            self.expect_refused(
                save(VALUES.reshape(shape)),
                f"expected shape ?x3x4, but the file has shape {text}",
                "tensor<?x3x4xf32>",
            )

    def test_unsupported_contents(self):
        archive = io.BytesIO()
        np.savez(archive, VALUES)
        for contents, message in [
            (archive.getvalue(), "this is a .npz archive"),
            (b"1.0, 2.0\n", "this is not a .npy file"),
            (b"", "this is not a .npy file"),
            (save(VALUES.astype("c8")), "dtype '<c8' is not supported"),
            (save(VALUES.astype(object)), "dtype '|O' is not supported"),
            (save(VALUES.astype("i4")), "dtype '<i4' is not converted to f32"),
            (save(np.zeros(2, [("a", "f4")])), "structured arrays are not supported"),
        ]:
            self.expect_refused(contents, message)

    def test_damaged_files(self):
        good = save(VALUES.astype("f4"))
        huge = good.replace(
            b"(2, 3, 4), }" + b" " * 16, b"(4294967296, 4294967296), } "
        )
        for contents, message in [
            *((good[:size], "the header is truncated") for size in (6, 7, 9, 40, 127)),
            (good[:-1], "shape 2x3x4 needs 96 bytes of data, but there are 95"),
            (good + b"x", "shape 2x3x4 needs 96 bytes of data, but there are 97"),
            (huge, "shape 4294967296x4294967296 has more elements than"),
            (good[:6] + b"\x04" + good[7:], "format version 4.0 is not supported"),
            (good.replace(b"(2, 3", b"(2,-3"), "the header is malformed"),
            (good.replace(b"False", b"Maybe"), "the header is malformed"),
            (good.replace(b"}", b" "), "the header is malformed"),
            (with_header(b"{'descr': '<f4}"), "the header is malformed"),
            (with_header(b"{'descr': '<f4'}"), "the header lacks"),
            (
                with_header(
                    b"{'descr': '<f4', 'fortran_order': True, 'shape': (%s)}"
                    % (b"1," * 65)
                ),
                "the shape has 65 axes, but the limit is 64",
            ),
        ]:
            self.expect_refused(contents, message)

    def test_outputs_replace_inputs(self):
        command = self.command(["tensor<f32>"] * 2, [save(1.0), save(2.0)])
        Path("in1.npy").chmod(0o600)
        Path("link.npy").symlink_to("in0.npy")
        subprocess.run([*command, "--output=in1.npy", "--output=link.npy"], check=True)
        self.assertEqual([np.load("in0.npy"), np.load("in1.npy")], [2, 1])
        self.assertEqual(Path("in1.npy").stat().st_mode & 0o777, 0o600)
        self.assertTrue(Path("link.npy").is_symlink())
        self.assertEqual(len(list(Path().iterdir())), 4)

    def test_failures_change_nothing(self):
        command = self.command(["tensor<f32>"] * 2, [save(1.0), save(2.0)])
        Path("old.npy").write_bytes(b"precious")
        Path("folder").mkdir()
        for first in ("old.npy", "new.npy", "in0.npy"):
            for second, message in [
                ("missing/out.npy", "cannot write missing/out.npy: No such file"),
                ("folder", "cannot write folder: it is a directory"),
                (f"./{first}", "another result goes there too"),
                ("f.mlir", "cannot write f.mlir: it is the program"),
                ("/dev/full", "cannot write /dev/full: No space left"),
            ]:
                outputs = [f"--output={first}", f"--output={second}"]
                self.expect_error(command + outputs, message)
        self.expect_error([*command, "--output=old.npy"], "2 results, but 1 outputs")

    def test_failed_call_changes_nothing(self):
        command = self.command(["tensor<?xf32>"] * 2, [save([1.0]), save([1.0, 2.0])])
        Path("f.mlir").write_text(
            "func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {\n"
            "  %sum = arith.addf %a, %b : tensor<?xf32>\n"
            "  return %sum : tensor<?xf32>\n}\n"
        )
        self.expect_error([*command, "--output=in0.npy"], "error:")


unittest.main()
