import json

import fsspec
import pytest


@pytest.fixture(scope="session")
def s3_server():
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        settings = {"endpoint_url": endpoint, "key": "test", "secret": "test"}
        patch.setitem(fsspec.config.conf, "s3", settings)
        patch.setenv("FSSPEC_S3", json.dumps(settings))  # for worker processes
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        s3fs.S3FileSystem.clear_instance_cache()
        fsspec.filesystem("s3").mkdir("outputs")
        yield "s3://outputs"
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()
