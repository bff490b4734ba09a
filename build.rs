//! Prepares the bindings: checks the Python that they are for, and cuts out their docstrings.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "python")]
    {
        // Defines `Py_3_12` and its like.
        pyo3_build_config::use_pyo3_cfgs();
        if pyo3_build_config::get().is_free_threaded() {
            println!(
                "cargo::error=ecsreact needs the GIL, and this Python is free-threaded; \
                 install it on a standard build (python3.14, not python3.14t)"
            );
        }
        docstrings::write_all().expect("the docstrings could not be copied from the stub");
    }
}

/// The stub is the one source of the docstrings. Each goes into a file of its own, named like
/// `Query.having.txt`, which the `docstring!` macro includes.
#[cfg(feature = "python")]
mod docstrings {
    use std::collections::BTreeMap;
    use std::path::PathBuf;
    use std::{env, fs, io};

    const STUB: &str = "python/ecsreact/_core.pyi";
    const QUOTES: &str = r#"""""#;

    pub fn write_all() -> io::Result<()> {
        println!("cargo::rerun-if-changed={STUB}");
        let out_dir = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
        let folder = PathBuf::from(out_dir).join("docstrings");
        // A file left by an earlier build would hide that the stub has lost a docstring.
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir(&folder)?;
        for (name, texts) in parse(&fs::read_to_string(STUB)?) {
            fs::write(folder.join(format!("{name}.txt")), most_common(&texts))?;
        }
        Ok(())
    }

    /// Finds the docstrings of each class, method and function. Overloads give a name several.
    /// This relies on the layout that Ruff gives the stub, and on classes not being nested.
    fn parse(stub: &str) -> BTreeMap<String, Vec<String>> {
        let mut found: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let mut class = "";
        // The latest definition, unless it already has its docstring or its body is `...`.
        let mut awaiting = None;
        let mut lines = stub.lines();
        while let Some(line) = lines.next() {
            if let Some(rest) = line.strip_prefix("class ") {
                class = identifier(rest);
                awaiting = Some(class.to_owned());
            } else if let Some(rest) = line.strip_prefix("def ") {
                awaiting = Some(identifier(rest).to_owned());
            } else if let Some(rest) = line.strip_prefix("    def ") {
                awaiting = Some(format!("{class}.{}", identifier(rest)));
            } else if let Some((indent, first_line)) = line.split_once(QUOTES) {
                let text = read_docstring(first_line, indent, &mut lines);
                if let Some(name) = awaiting.take() {
                    found.entry(name).or_default().push(text);
                }
            }
            if line.ends_with(": ...") {
                awaiting = None;
            }
        }
        found
    }

    /// The name that `text` starts with.
    fn identifier(text: &str) -> &str {
        text.split(['(', ':']).next().unwrap_or(text)
    }

    /// Reads up to the closing quotes, and takes the indent off each line after the first.
    fn read_docstring<'a>(
        first_line: &'a str,
        indent: &str,
        lines: &mut impl Iterator<Item = &'a str>,
    ) -> String {
        let mut text = first_line.to_owned();
        while !text.ends_with(QUOTES) {
            let line = lines.next().expect("a docstring in the stub is not closed");
            text.push('\n');
            text.push_str(line.strip_prefix(indent).unwrap_or(line));
        }
        assert!(!text.contains('\\'), "escapes in the stub's docstrings are not read: {text}");
        text.trim_end_matches(QUOTES).trim_end().to_owned()
    }

    /// The text that most overloads have, which is also the one that the reference shows.
    fn most_common(texts: &[String]) -> &str {
        let count = |text: &&String| texts.iter().filter(|other| other == text).count();
        texts.iter().rev().max_by_key(count).expect("a name is listed only with a text")
    }
}
