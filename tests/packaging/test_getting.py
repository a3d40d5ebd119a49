"""Each way of getting opkiln, as a project outside the checkout that runs a kernel."""

import functools
import os
import shlex
import shutil
import unittest

from outside import FOLDER, HERE, commit, opkiln, pip_install, repository, run

TURNED = "daebfc\n"


def project(kind, name):
    folder = shutil.copytree(HERE / kind, FOLDER / name)
    for file in ["turn.c", "turn.cpp", "tiny.toml"]:
        shutil.copy(HERE / file, folder)
    return folder


def with_command():
    return f"{opkiln().parent}{os.pathsep}{os.environ['PATH']}"


@functools.cache
def installed():
    prefix = FOLDER / "prefix"
    options = ["-Dtests=disabled", "-Ddemo=disabled", f"--prefix={prefix}"]
    run("meson", "setup", *options, "installer", repository())
    run("meson", "install", "-C", "installer")
    return prefix


class Getting(unittest.TestCase):
    def test_a_bare_include_folder(self):
        run("c++", "-std=c++20", "-I", repository() / "include", HERE / "turn.cpp", "-o", "bare")
        self.assertEqual(run(FOLDER / "bare"), TURNED)

    def test_meson_install_with_pkg_config_and_a_build_step(self):
        found = {"PKG_CONFIG_PATH": installed() / "share/pkgconfig", "PATH": with_command()}
        flags = shlex.split(run("pkg-config", "--cflags", "opkiln", **found))
        self.assertEqual(flags, [f"-I{installed() / 'include'}"])
        user = project("meson", "meson user")
        run("meson", "setup", "out", cwd=user, **found)
        run("ninja", "-C", "out", cwd=user, **found)
        self.assertEqual(run(user / "out/from_headers"), TURNED)
        self.assertEqual(run(user / "out/from_manifest"), TURNED)

    def test_a_meson_subproject_with_mp11_from_its_wrap(self):
        # A repository of the system's copy stands in for the one that the wrap names.
        mp11 = FOLDER / "mp11"
        run("python3", repository() / "packaging/mp11/extract.py", mp11 / "include")
        commit(mp11)
        run("git", "tag", "boost-1.81.0", cwd=mp11)
        instead = {
            "GIT_CONFIG_COUNT": 1,
            "GIT_CONFIG_KEY_0": f"url.{mp11.as_uri()}.insteadOf",
            "GIT_CONFIG_VALUE_0": "https://github.com/boostorg/mp11.git",
        }
        user = project("meson", "subproject user")
        (user / "subprojects").mkdir()
        wrap = f"[wrap-git]\nurl = {repository()}\nrevision = main\n"
        (user / "subprojects/opkiln.wrap").write_text(wrap)
        run("meson", "setup", "--wrap-mode=forcefallback", "out", cwd=user, **instead)
        run("ninja", "-C", "out", "from_headers", cwd=user)
        self.assertEqual(run(user / "out/from_headers"), TURNED)
        self.assertIn(
            "boost-mp11/include/boost/mp11/list.hpp", run("ninja", "-C", user / "out", "-t", "deps")
        )

    def test_cmake_find_package_and_a_build_step(self):
        user = project("cmake", "cmake user")
        prefix = f"-DCMAKE_PREFIX_PATH={installed()}"
        run("cmake", "-GNinja", "-Bout", prefix, cwd=user, PATH=with_command())
        run("cmake", "--build", "out", cwd=user)
        self.assertEqual(run(user / "out/from_headers"), TURNED)
        self.assertEqual(run(user / "out/from_manifest"), TURNED)

    def test_cmake_fetch_content(self):
        user = project("cmake", "fetch user")
        run("cmake", "-GNinja", "-Bout", f"-DOPKILN_URL={repository().as_uri()}", cwd=user)
        run("cmake", "--build", "out", cwd=user)
        self.assertEqual(run(user / "out/from_headers"), TURNED)

    def test_pip_from_the_root_and_from_git(self):
        for name, source in [("root", repository()), ("git", f"git+{repository().as_uri()}")]:
            with self.subTest(name):
                command = pip_install(name, source)
                out = FOLDER / f"by {name}"
                run(command, "build", HERE / "tiny.toml", "-o", out, "-Doptimization=0")
                run("cc", "-I", out, HERE / "turn.c", out / "libtiny.a", "-o", out / "turn")
                self.assertEqual(run(out / "turn"), TURNED)
