"""Builds racetrace from the clone that holds this file."""

from pathlib import Path

from spack.package import Executable, Package, Prefix, Spec, depends_on, install, license, mkdirp, variant, version


class Racetrace(Package):  # type: ignore[misc]
    """Finds, measures and explains non-determinism in MPI programs."""

    git = Path(__file__).resolve().parents[4].as_uri()

    license("MIT")
    version("main", branch="main")

    variant("cluster", default=False, description="Share an analysis among the ranks of an MPI job")
    variant("bench", default=False, description="Install racetrace-bench, four programs with known races")

    depends_on("c", type="build")
    depends_on("rust@1.88:", type="build")
    for uses_mpi in ("+cluster", "+bench"):
        depends_on("mpi", when=uses_mpi)
        depends_on("llvm+clang", type="build", when=uses_mpi)

    def install(self, spec: Spec, prefix: Prefix) -> None:
        cargo = Executable("cargo")
        if spec.satisfies("+cluster") or spec.satisfies("+bench"):
            cargo.add_default_env("MPICC", spec["mpi"].mpicc)
            cargo.add_default_env("LIBCLANG_PATH", spec["llvm"].prefix.lib)
        features = ["--features", "cluster"] if spec.satisfies("+cluster") else []
        cargo("install", "--locked", "--root", prefix, "--path", "cli", *features)
        if spec.satisfies("+bench"):
            cargo("install", "--locked", "--root", prefix, "--path", "benchmarks")
        Executable(prefix.bin.racetrace)("man", prefix.share.man.man1)
        mkdirp(prefix.include)
        install("examples/regions/racetrace_regions.*", prefix.include)
