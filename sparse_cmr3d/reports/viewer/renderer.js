// Draws a cloud with WebGL: the points first, then shadows where depth jumps (eye-dome lighting).

import { BOXED } from "cloud";

const DEPTH = 1000; // metres that the depth buffer spans

const POINTS = [`
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec3 own;
  layout(location = 2) in vec4 mark;
  uniform mat3 axes;
  uniform vec3 target, scale;
  uniform float size, ground, above, sides, hasColors, ownColors;
  out vec3 color;
  void main() {
    int flags = int(255. * mark.a + .5);
    bool boxed = (flags & ${BOXED}) != 0, near = (flags & int(sides)) != 0;
    // A door or a curtain in a near wall is drawn as a veil.
    bool hidden = boxed ? near && gl_VertexID % 3 != 0 : near || position.z > above;
    gl_Position = hidden ? vec4(2, 2, 2, 1) : vec4((position - target) * axes * scale, 1);
    gl_PointSize = near ? max(size / 3., 1.) : size;
    // Grey, so that the only colours are those of the classes.
    float grey = .93 - .3 * sqrt(clamp((position.z - ground) / 2.2, 0., 1.));
    grey = mix(grey, .3 * grey + .38 + .38 * dot(own, vec3(.3, .55, .15)), hasColors);
    color = boxed ? mix(mark.rgb, vec3(1), .38) * (.35 + .8 * grey) : grey * vec3(.98, .99, 1);
    color = mix(color, own, ownColors);
  }`, `
  in vec3 color;
  out vec4 result;
  void main() {
    if (length(gl_PointCoord - .5) > .55) discard;
    result = vec4(color, 1);
  }`];

const SHADOWS = [`
  void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`, `
  uniform highp sampler2D colors, depths;
  uniform float radius;
  out vec4 result;
  float depth(vec2 offset) {
    return ${DEPTH}. * texture(depths, (gl_FragCoord.xy + radius * offset) / vec2(textureSize(depths, 0))).r;
  }
  void main() {
    vec4 around = vec4(depth(vec2(1, 0)), depth(vec2(-1, 0)), depth(vec2(0, 1)), depth(vec2(0, -1)));
    float here = depth(vec2(0));
    float shadow = here < ${DEPTH}. ? dot(sqrt(clamp(here - around, 0., .2)), vec4(.4)) : 0.;
    result = vec4(texelFetch(colors, ivec2(gl_FragCoord.xy), 0).rgb * exp(-shadow), 1);
  }`];

export class Renderer {
  constructor(gl) {
    this.gl = gl;
    [this.points, this.shadows] = [POINTS, SHADOWS].map((sources) => this.compile(sources));
    this.buffers = [0, 1, 2].map(() => gl.createBuffer());
    this.textures = [0, 1].map(() => gl.createTexture());
    this.framebuffer = gl.createFramebuffer();
    gl.clearColor(1, 1, 1, 1);
    gl.enable(gl.DEPTH_TEST);
  }

  compile(sources) {
    const { gl } = this, program = gl.createProgram();
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((kind, at) => {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, `#version 300 es\nprecision highp float;${sources[at]}`);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    return program;
  }

  /** Send a cloud to the GPU; of the cloud that is there, only its marks. */
  load(cloud) {
    const { gl } = this;
    const send = (location, array, size, type) => {
      gl.bindBuffer(gl.ARRAY_BUFFER, this.buffers[location]);
      gl.bufferData(gl.ARRAY_BUFFER, array, gl.STATIC_DRAW);
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, type, type !== gl.FLOAT, 0, 0);
    };
    if (cloud !== this.cloud) {
      send(0, cloud.positions, 3, gl.FLOAT);
      send(1, cloud.colors ?? new Uint8Array(3 * cloud.count), 3, gl.UNSIGNED_BYTE);
    }
    send(2, cloud.marks, 4, gl.UNSIGNED_BYTE);
    this.cloud = cloud;
  }

  resize(width, height) {
    const { gl } = this;
    if (width === this.width && height === this.height) return;
    Object.assign(this, { width, height });
    Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffer);
    [
      [gl.COLOR_ATTACHMENT0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE],
      [gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24, gl.DEPTH_COMPONENT, gl.UNSIGNED_INT],
    ].forEach(([attachment, storage, format, type], unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, this.textures[unit]);
      gl.texImage2D(gl.TEXTURE_2D, 0, storage, width, height, 0, format, type, null);
      for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
      for (const wrap of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, wrap, gl.CLAMP_TO_EDGE);
      gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, this.textures[unit], 0);
    });
  }

  use(program, values) {
    const { gl } = this;
    gl.useProgram(program);
    for (const [name, value] of Object.entries(values)) {
      const location = gl.getUniformLocation(program, name);
      if (value.length === 9) gl.uniformMatrix3fv(location, false, value);
      else if (value.length === 3) gl.uniform3fv(location, value);
      else gl.uniform1f(location, value);
    }
  }

  /** Draw at most `limit` points, without those in no box that are `above` a height or near walls from `sides`. */
  draw(camera, { sides, above }, ownColors, limit) {
    const { gl, cloud } = this, ratio = Math.min(devicePixelRatio, 2), count = Math.min(cloud.count, limit);
    this.resize(Math.ceil(camera.width * ratio), Math.ceil(camera.height * ratio));
    const spacing = cloud.spacing * Math.sqrt(cloud.count / Math.max(count, 1));
    const size = ratio * Math.min(Math.max(1.5 * spacing * camera.scale, 1.5), 14);

    gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffer);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.use(this.points, {
      axes: camera.axes.flat(),
      target: camera.target,
      scale: [(2 * camera.scale) / camera.width, (2 * camera.scale) / camera.height, -2 / DEPTH],
      ground: cloud.floor,
      hasColors: Boolean(cloud.colors),
      ownColors, size, above, sides,
    });
    gl.drawArrays(gl.POINTS, 0, count);

    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    if (!count) return;
    this.use(this.shadows, { radius: 1.4 * ratio });
    gl.uniform1i(gl.getUniformLocation(this.shadows, "depths"), 1);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }
}
