//! Waiting for a CUDA device, through a library that is loaded at run time.

use libloading::Library;
use std::ffi::c_int;

/// The driver has one name in all CUDA versions, and sees the work of a statically linked runtime too.
pub(crate) const DRIVER: &str = "libcuda.so.1";

const SUCCESS: c_int = 0;
const NOT_INITIALIZED: c_int = 3;
const NO_CURRENT_CONTEXT: c_int = 201;

/// The CUDA driver could not be loaded.
#[derive(Debug, thiserror::Error)]
#[error("cannot load the CUDA driver: {0}")]
pub struct CudaError(libloading::Error);

pub(crate) fn synchronizer(driver: &str) -> Result<impl Fn() + use<>, CudaError> {
    // SAFETY: the driver's initialisers have no preconditions.
    let library = unsafe { Library::new(driver) }.map_err(CudaError)?;
    // SAFETY: this is the signature in `cuda.h`, and the function may be called at any time.
    let synchronize = *unsafe { library.get::<extern "C" fn() -> c_int>(b"cuCtxSynchronize") }.map_err(CudaError)?;
    // The driver starts threads of its own, so it must stay loaded.
    std::mem::forget(library);
    Ok(move || match synchronize() {
        SUCCESS | NOT_INITIALIZED | NO_CURRENT_CONTEXT => {}
        error => panic!("waiting for the device failed: cuCtxSynchronize returned CUDA error {error}"),
    })
}

#[cfg(test)]
mod tests {
    use super::synchronizer;

    #[test]
    fn a_missing_driver_is_an_error_that_names_it() {
        let message = synchronizer("libabsent.so.1").err().unwrap().to_string();
        assert!(message.starts_with("cannot load the CUDA driver: libabsent.so.1"), "{message}");
    }

    #[test]
    fn a_library_that_is_no_driver_is_an_error_that_names_the_function() {
        let message = synchronizer("libm.so.6").err().unwrap().to_string();
        assert!(message.contains("cuCtxSynchronize"), "{message}");
    }
}
