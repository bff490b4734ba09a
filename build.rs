//! Defines `Py_3_12` and its like, for the raw code in `src/bindings`.

fn main() {
    #[cfg(feature = "python")]
    pyo3_build_config::use_pyo3_cfgs();
}
