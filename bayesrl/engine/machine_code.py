"""Turning a loop's instructions into machine code, with the LLVM that Numba brings.

Numba's own route runs every optimisation twice and adds a wrapper, which takes several times as
long. A loop is written out nearly as it should run, so a few passes are enough.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba import config
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock

# A loop takes eight 64-bit integers, most of them addresses.
N_ARGUMENTS = 8
SIGNATURE = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * N_ARGUMENTS)
_NAME = "loop"


class MachineCode:
    """A compiled function, whose ``address`` is good for as long as this object lives.

    Parameters
    ----------
    write : callable
        Emits the function's body, given a builder and the arguments.
    """

    def __init__(self, write: Callable[[ir.IRBuilder, Sequence[Any]], None]) -> None:
        source = ir.Module()
        source.triple = llvm.get_process_triple()
        function = ir.Function(source, SIGNATURE, _NAME)
        builder = ir.IRBuilder(function.append_basic_block())
        write(builder, function.args)
        builder.ret_void()
        # LLVM's context is shared with Numba, and is not safe for threads.
        with global_compiler_lock:
            machine = _target_machine()
            source.data_layout = str(machine.target_data)
            module = llvm.parse_assembly(str(source))
            module.verify()
            _optimise(module, machine)
            self._engine = llvm.create_mcjit_compiler(module, machine)
            self._engine.finalize_object()
            self.address: int = self._engine.get_function_address(_NAME)


def _target_machine() -> Any:
    """Describe this processor, or the one that Numba has been told to compile for."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = (getattr(config, name) for name in ("CPU_NAME", "CPU_FEATURES"))
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name() if cpu is None else cpu,
        features=get_host_cpu_features() if features is None else features,
        opt=1,
        jit=True,
    )


def _optimise(module: Any, machine: Any) -> None:
    """Keep variables in registers, fold constants and drop what is never read."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_new_gvn_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
