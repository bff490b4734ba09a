//! Defines `Py_3_12` and its like, and refuses a Python that has no GIL.

fn main() {
    #[cfg(feature = "python")]
    {
        pyo3_build_config::use_pyo3_cfgs();
        if pyo3_build_config::get().is_free_threaded() {
            println!(
                "cargo::error=ecsreact needs the GIL, and this Python is free-threaded; \
                 install it on a standard build (python3.14, not python3.14t)"
            );
        }
    }
}
